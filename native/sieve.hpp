// For long series: each has a bar, and the few instances that pass it are kept and sorted.
//
// One pass finds each lane's peak in each chunk of a few rows. The peaks give the bars, and only
// the chunks whose peak passes are read again.
#pragma once

#include <memory>
#include <utility>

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
        hands_(std::min(chunks_,
                        kGroupsPerRank * std::max(job.sides[0].k, job.sides[1].k) / fold_ + 1)),
        kept_{Kept(job.inner), Kept(job.inner)},
        peaks_(new Pair[chunks_ * columns_]),
        dealt_(hands_ * columns_),
        groups_(hands_ * fold_) {}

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
        put_in_order(kept);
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
  static constexpr Index kGroupsPerRank = 6;
  static constexpr Index kBatchPeaks = 64;

  struct Peak {
    Index chunk;
    Index column;
  };

  static Pair higher(const Pair& a, const Pair& b) {
    return {larger(a[0], b[0]), larger(a[1], b[1])};
  }

  // The chunks are also dealt out into hands, like cards. At least k instances reach the k-th best
  // of the hands' peaks, and few more do, even if the series is sorted.
  void find_peaks(Index bag) {
    Bags<Order> bags = bags_;  // A copy can stay in registers.
    std::fill(dealt_.begin(), dealt_.end(), Pair{bags.lowest(), bags.lowest()});
    const Index row = row_;
    Pair* peak = peaks_.get();
    Pair* const first_hand = dealt_.data();
    Pair* const after_hands = first_hand + dealt_.size();
    Pair* hand = first_hand;
    const auto chunk = [&](auto whole, Index start) {
      for (Index at = start; at < start + row; at += kStep, ++hand) {
        Pair best{bags.lowest(), bags.lowest()};
        bags.template each_row<kChunkRows, whole>(
            bag, at, row, [&](Index /*number*/, Pair keys) { best = higher(best, keys); });
        *peak++ = best;
        *hand = higher(*hand, best);
      }
    };
    for (Index start = 0; start < bags.size(); start += kChunkRows * row) {
      bags.holds(start, kChunkRows * row) ? chunk(std::true_type{}, start)
                                          : chunk(std::false_type{}, start);
      hand = hand == after_hands ? first_hand : hand;
    }
    bags_.learn(bags);
  }

  void set_bars() {
    // Nothing passes on a side that is not wanted, or in the lanes after a row.
    bars_.assign(columns_, {splat(kHighest<Key>), splat(kHighest<Key>)});
    for (const int side : {0, 1}) {
      for (Index series = 0; job_.sides[side].k != 0 && series < job_.inner; ++series) {
        raise_bar(series, side, bar_for(series, side));
      }
    }
  }

  Key bar_for(Index series, int side) {
    Key* group = groups_.data();
    for (Index lane = series; lane < row_; lane += job_.inner) {
      for (Index hand = 0, column = lane / kStep; hand < hands_; ++hand, column += columns_) {
        *group++ = dealt_[column][side][lane % kStep];
      }
    }
    const Index k = job_.sides[side].k;
    if (static_cast<Index>(groups_.size()) < k) {
      return kLowest<Key>;
    }
    // Halve the range until few more than k pass. Counting has no branches, unlike selecting.
    const auto [least, most] = range_of(groups_);
    Key bar = std::max<Key>(least, kLowest<Key> + 1) - 1;
    for (Key above = most; bar < above - 1;) {
      using Distance = std::make_unsigned_t<Key>;
      const Key middle = bar + static_cast<Key>((Distance(above) - Distance(bar)) / 2);
      Key passing = 0;
      for (const Key peak : groups_) {
        passing += peak > middle;
      }
      (passing < k ? above : bar) = middle;
      if (passing >= k && passing <= k + k / 32) {
        break;
      }
    }
    return bar;
  }

  static std::pair<Key, Key> range_of(const std::vector<Key>& keys) {
    Key least = kHighest<Key>;
    Key most = kLowest<Key> + 1;
    for (const Key key : keys) {
      least = smaller(least, key);
      most = larger(most, key);
    }
    return {least, most};
  }

  // Which peaks pass is a matter of chance, so a batch of them is tested without a branch. The
  // first batches are small: where many instances equal the bar, it soon rises above the rest.
  void sift(Index bag) {
    const Index batch = std::max<Index>(1, kBatchPeaks / columns_);
    passing_.resize(batch * columns_);
    for (Index first = 0, count = 0; first < chunks_; first += count) {
      count = std::min({first / 2 + 1, batch, chunks_ - first});
      Peak* next = passing_.data();
      for (Index column = 0, columns = columns_; column < columns; ++column) {
        const Pair bar = bars_[column];
        const Pair* peak = peaks_.get() + first * columns + column;
        for (Index chunk = first; chunk < first + count; ++chunk, peak += columns) {
          *next = {chunk, column};
          next += any(((*peak)[0] > bar[0]) | ((*peak)[1] > bar[1]));
        }
      }
      std::for_each(passing_.data(), next, [&](Peak each) { keep(bag, each); });
      // Only now has each series met all its instances up to some place, and none after it.
      for (const auto& [series, side] : crowded_) {
        raise_bar(series, side, thin(series, side));
      }
      crowded_.clear();
    }
  }

  void keep(Index bag, Peak peak) {
    Bags<Order> bags = bags_;
    const Pair bar = bars_[peak.column];
    const Index start = peak.chunk * kChunkRows * row_ + peak.column * kStep;
    std::array<Pair, kChunkRows> keys;
    std::uint64_t high = 0;
    std::uint64_t low = 0;
    const auto test = [&](Index row, Pair own) {
      keys[row] = own;
      high |= std::uint64_t{lane_bits<Key>(own[0] > bar[0])} << std::size_t(row * kStep);
      low |= std::uint64_t{lane_bits<Key>(own[1] > bar[1])} << std::size_t(row * kStep);
    };
    bags.holds(start, kChunkRows * row_)
        ? bags.template each_row<kChunkRows, true>(bag, start, row_, test)
        : bags.template each_row<kChunkRows, false>(bag, start, row_, test);
    std::array passed{high, low};
    while ((passed[0] | passed[1]) != 0) {
      const int side = passed[0] == 0;
      const int bit = __builtin_ctzll(passed[side]);
      passed[side] &= passed[side] - 1;
      const Index lane = peak.column * kStep + bit % kStep;
      const Index series = lane % job_.inner;
      const Index index = (peak.chunk * kChunkRows + bit / kStep) * fold_ + lane / job_.inner;
      auto& kept = kept_[side][series];
      kept.push_back({keys[bit / kStep][side][bit % kStep], static_cast<Key>(index)});
      if (static_cast<Index>(kept.size()) == 2 * job_.sides[side].k) {
        crowded_.emplace_back(series, side);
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
  Index hands_;
  std::array<Kept, 2> kept_;
  std::unique_ptr<Pair[]> peaks_;  // [chunks, columns]. A vector would first zero them.
  std::vector<Pair> dealt_;        // [hands, columns]
  std::vector<Key> groups_;        // One series' lanes of `dealt_`.
  std::vector<Pair> bars_;         // For each column.
  std::vector<Peak> passing_;
  std::vector<std::pair<Index, int>> crowded_;  // The series and sides that keep twice their k.
};

}  // namespace fracpool
