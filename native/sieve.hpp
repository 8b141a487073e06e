// For long series: each has a bar, and the few instances that pass it are kept and sorted.
//
// One pass finds each lane's peak in each chunk of a few rows. The peaks give the bars, and only
// the chunks whose peak passes are read again.
#pragma once

#include <functional>
#include <memory>

#include "bags.hpp"

namespace fracpool {

template <class Order>
class Sieve {
 public:
  explicit Sieve(const RankJob& job)
      : bags_(job),
        job_(job),
        fold_(bags_.fold()),
        row_(fold_ * job.inner),
        columns_((row_ + kStep - 1) / kStep),
        chunks_((bags_.size() + kChunkRows * row_ - 1) / (kChunkRows * row_)),
        kept_{Kept(job.inner), Kept(job.inner)},
        peaks_(new Pair[chunks_ * columns_]) {}

  // False if the order turned out not to hold.
  bool run(Index bag) {
    find_peaks(bag);
    if (bags_.refuted()) {
      return false;
    }
    set_bars();
    sift(bag);
    for (Index series = 0; series < job_.inner; ++series) {
      for (const int side : {0, 1}) {
        auto& kept = kept_[side][series];
        std::sort(kept.begin(), kept.end());
        const Index count = std::min(static_cast<Index>(kept.size()), job_.sides[side].k);
        bags_.write(bag, series, side, kept.data(), count);
        kept.clear();
      }
    }
    return true;
  }

 private:
  using Key = typename Order::Key;
  using Keys = Vector<Key>;
  using Kept = std::vector<std::vector<Instance<Key>>>;
  static constexpr Index kStep = kLanes<Key>;
  using Pair = std::array<Keys, 2>;  // One for each side.
  static constexpr Index kChunkRows = 8;
  static constexpr Index kGroupsPerRank = 3;

  static Pair higher(const Pair& a, const Pair& b) {
    return {larger(a[0], b[0]), larger(a[1], b[1])};
  }

  void find_peaks(Index bag) {
    Bags<Order> bags = bags_;  // A copy can stay in registers.
    const Index row = row_;
    Pair* peak = peaks_.get();
    const auto chunk = [&](auto whole, Index start) {
      for (Index at = start; at < start + row; at += kStep) {
        Pair best{bags.lowest(), bags.lowest()};
        for (Index i = 0; i < kChunkRows && (whole || at + i * row < bags.size()); ++i) {
          best = higher(best, bags.template keys<whole>(bag, at + i * row));
        }
        *peak++ = best;
      }
    };
    for (Index start = 0; start < bags.size(); start += kChunkRows * row) {
      const bool whole = start + kChunkRows * row + kStep <= bags.size();
      whole ? chunk(std::true_type{}, start) : chunk(std::false_type{}, start);
    }
    bags_.learn(bags);
  }

  // Deal the chunks out into groups, like cards. At least k instances reach the k-th best of the
  // groups' peaks, and few more do, even if the series is sorted.
  void set_bars() {
    const Index deepest = std::max(job_.sides[0].k, job_.sides[1].k);
    const Index hands = std::min(chunks_, kGroupsPerRank * deepest / fold_ + 1);
    std::vector<Pair> dealt(peaks_.get(), peaks_.get() + hands * columns_);
    for (Index chunk = hands; chunk < chunks_; chunk += hands) {
      for (Index i = 0, end = std::min(hands, chunks_ - chunk) * columns_; i < end; ++i) {
        dealt[i] = higher(dealt[i], peaks_[chunk * columns_ + i]);
      }
    }
    // Nothing passes on a side that is not wanted, or in the lanes after a row.
    bars_.assign(columns_, {splat(kHighest<Key>), splat(kHighest<Key>)});
    for (const int side : {0, 1}) {
      for (Index series = 0; job_.sides[side].k != 0 && series < job_.inner; ++series) {
        raise_bar(series, side, bar_among(dealt, series, side));
      }
    }
  }

  Key bar_among(const std::vector<Pair>& dealt, Index series, int side) {
    groups_.clear();
    for (std::size_t hand = 0; hand < dealt.size(); hand += columns_) {
      for (Index lane = series; lane < row_; lane += job_.inner) {
        groups_.push_back(dealt[hand + lane / kStep][side][lane % kStep]);
      }
    }
    const Index k = job_.sides[side].k;
    if (static_cast<Index>(groups_.size()) < k) {
      return kLowest<Key>;
    }
    std::nth_element(groups_.begin(), groups_.begin() + k - 1, groups_.end(), std::greater<>());
    return std::max<Key>(groups_[k - 1], kLowest<Key> + 1) - 1;
  }

  // Row by row within a chunk, so that each series meets its instances in order.
  void sift(Index bag) {
    std::vector<Index> passing;
    for (Index chunk = 0; chunk < chunks_; ++chunk) {
      for (Index column = 0; column < columns_; ++column) {
        if (passes(peaks_[chunk * columns_ + column], column)) {
          passing.push_back(column);
        }
      }
      for (Index row = 0; row < kChunkRows && !passing.empty(); ++row) {
        for (const Index column : passing) {
          const Index at = (chunk * kChunkRows + row) * row_ + column * kStep;
          if (at < bags_.size()) {
            keep(bags_.keys(bag, at), at, column);
          }
        }
      }
      passing.clear();
    }
  }

  bool passes(const Pair& keys, Index column) const {
    return any((keys[0] > bars_[column][0]) | (keys[1] > bars_[column][1]));
  }

  void keep(const Pair& keys, Index at, Index column) {
    unsigned passed = lane_bits<Key>(keys[0] > bars_[column][0]) |
                      lane_bits<Key>(keys[1] > bars_[column][1]) << unsigned{kStep};
    for (; passed != 0; passed &= passed - 1) {
      const int side = __builtin_ctz(passed) / kStep;
      const int lane = __builtin_ctz(passed) % kStep;
      const Index series = (at + lane) % job_.inner;
      auto& kept = kept_[side][series];
      kept.push_back({keys[side][lane], static_cast<Key>((at + lane) / job_.inner)});
      if (static_cast<Index>(kept.size()) == 2 * job_.sides[side].k) {
        raise_bar(series, side, thin(series, side));
      }
    }
  }

  // Keep only the k best, and return the key of the last. A later equal cannot replace it.
  Key thin(Index series, int side) {
    auto& kept = kept_[side][series];
    const Index k = job_.sides[side].k;
    std::nth_element(kept.begin(), kept.begin() + k - 1, kept.end());
    kept.resize(k);
    return kept.back().key;
  }

  void raise_bar(Index series, int side, Key bar) {
    for (Index lane = series; lane < row_; lane += job_.inner) {
      bars_[lane / kStep][side][lane % kStep] = bar;
    }
  }

  Bags<Order> bags_;
  const RankJob& job_;
  Index fold_;
  Index row_;
  Index columns_;  // Vectors in a row.
  Index chunks_;
  std::array<Kept, 2> kept_;
  std::unique_ptr<Pair[]> peaks_;  // [chunks, columns]. A vector would first zero them.
  std::vector<Pair> bars_;         // For each column.
  std::vector<Key> groups_;
};

}  // namespace fracpool
