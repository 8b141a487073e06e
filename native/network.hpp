// For short series: every lane keeps its own k best in order, and a series merges its lanes at the
// end.
#pragma once

#include <utility>

#include "bags.hpp"

namespace fracpool {

template <class Order>
class Network {
 public:
  explicit Network(const RankJob& job)
      : bags_(job),
        job_(job),
        fold_(bags_.fold()),
        row_(fold_ * job.inner),
        columns_((row_ + kStep - 1) / kStep),
        depth_(job.sides[0].k + job.sides[1].k),
        ranks_(columns_ * depth_),
        best_(depth_) {}

  // False if the order turned out not to hold.
  bool run(Index bag) {
    std::fill(ranks_.begin(), ranks_.end(), Rank{Bags<Order>::lowest(), Keys{}});
    const Index panel = std::max<Index>(2, kPanelBytes / kSize<Rank> / std::max<Index>(depth_, 1));
    for (Index first = 0; first < columns_; first += panel) {
      scan(bag, first, std::min(first + panel, columns_));
    }
    for (Index series = 0; series < job_.inner; ++series) {
      for (const int side : {0, 1}) {
        bags_.write(bag, series, side, best_.data(), merge_lanes(series, side));
      }
    }
    return !bags_.refuted();
  }

 private:
  using Key = typename Order::Key;
  using Keys = Vector<Key>;
  static constexpr Index kStep = kLanes<Key>;
  static constexpr Index kPanelBytes = 16384;  // Of ranks that stay in the first cache.
  static constexpr Index kAtOnce = 4;          // Rows, which share one pass over the ranks.
  static constexpr Index kFewRanks = 8;
  using Newcomers = std::array<Keys, kAtOnce>;

  struct Rank {
    Keys keys;
    Keys rows;
  };

  void scan(Index bag, Index first, Index last) {
    Bags<Order> bags = bags_;  // A copy can stay in registers.
    const Index high = job_.sides[0].k;
    const Index low = job_.sides[1].k;
    const Index step = row_;
    const bool keys_suffice = job_.sides[0].mask == nullptr && job_.sides[1].mask == nullptr;
    Rank* const panel = ranks_.data() + first * depth_;
    const auto rows = [&](auto whole, Index start, Keys row) {
      Rank* ranks = panel;
      for (Index at = start + first * kStep; at < start + last * kStep; at += kStep) {
        std::array<Newcomers, 2> newcomers;
        bags.template each_row<kAtOnce, whole>(bag, at, step, [&](Index i, auto keys) {
          newcomers[0][i] = keys[0];
          newcomers[1][i] = keys[1];
        });
        if (Order::kPlain && keys_suffice) {
          insert(newcomers[0], ranks, high);
          insert(newcomers[1], ranks + high, low);
        } else {
          insert(newcomers[0], row, ranks, high);
          insert(newcomers[1], row, ranks + high, low);
        }
        ranks += high + low;
      }
    };
    Keys row{};
    for (Index start = 0; start < bags.size(); start += kAtOnce * step, row += kAtOnce) {
      bags.holds(start, kAtOnce * step) ? rows(std::true_type{}, start, row)
                                        : rows(std::false_type{}, start, row);
    }
    bags_.learn(bags);
  }

  static bool gets_in(const Newcomers& newcomers, const Rank* ranks, Index k) {
    static_assert(kAtOnce == 4);
    const Keys best =
        larger(larger(newcomers[0], newcomers[1]), larger(newcomers[2], newcomers[3]));
    return k != 0 && any(best > ranks[k - 1].keys);
  }

  // In each lane, the ranks that a newcomer beats move down by one.
  [[gnu::always_inline]] static void insert(const Newcomers& newcomers, Keys row, Rank* ranks,
                                            Index k) {
    if (!gets_in(newcomers, ranks, k)) {
      return;
    }
    std::array<Rank, kAtOnce> moving;
#pragma GCC unroll 4
    for (Index i = 0; i < kAtOnce; ++i) {
      moving[i] = {newcomers[i], row + static_cast<Key>(i)};
    }
    for (Rank* rank = ranks; rank != ranks + k; ++rank) {
      Rank held = *rank;
#pragma GCC unroll 4
      for (Index i = 0; i < kAtOnce; ++i) {
        const Keys swap = (newcomers[i] > held.keys) & (held.rows ^ moving[i].rows);
        const Keys lower = smaller(held.keys, moving[i].keys);
        held = {larger(held.keys, moving[i].keys), held.rows ^ swap};
        moving[i] = {lower, moving[i].rows ^ swap};
      }
      *rank = held;
    }
  }

  // The same without the rows. For a few ranks, that costs less than a branch that may go either
  // way.
  [[gnu::always_inline]] static void insert(Newcomers moving, Rank* ranks, Index k) {
    if (k > kFewRanks && !gets_in(moving, ranks, k)) {
      return;
    }
    for (Rank* rank = ranks; rank != ranks + k; ++rank) {
      Keys held = rank->keys;
#pragma GCC unroll 4
      for (Keys& keys : moving) {
        keys = smaller(std::exchange(held, larger(held, keys)), keys);
      }
      rank->keys = held;
    }
  }

  // Put a series' best in `best_`, and return how many there are.
  Index merge_lanes(Index series, int side) {
    const Rank* ranks = ranks_.data() + (side == 0 ? 0 : job_.sides[0].k);
    if (fold_ == 1) {
      return own_lane(ranks + series / kStep * depth_, series % kStep, job_.sides[side].k);
    }
    std::array<Index, kStep> taken{};
    for (Index count = 0; count < job_.sides[side].k; ++count) {
      Instance<Key> best{kLowest<Key>, 0};
      Index winner = 0;
      for (Index part = 0; part < fold_; ++part) {
        const std::size_t lane = part * job_.inner + series;
        const Rank& next = ranks[lane / kStep * depth_ + taken[part]];
        const auto index = static_cast<Key>(next.rows[lane % kStep] * fold_ + part);
        if (const Instance<Key> rival{next.keys[lane % kStep], index}; rival < best) {
          best = rival;
          winner = part;
        }
      }
      if (best.key == kLowest<Key>) {
        return count;
      }
      best_[count] = best;
      ++taken[winner];
    }
    return job_.sides[side].k;
  }

  Index own_lane(const Rank* ranks, Index lane, Index k) {
    Index count = 0;
    for (; count < k && ranks[count].keys[lane] != kLowest<Key>; ++count) {
      best_[count] = {ranks[count].keys[lane], ranks[count].rows[lane]};
    }
    return count;
  }

  Bags<Order> bags_;
  const RankJob& job_;
  Index fold_;
  Index row_;
  Index columns_;  // Vectors in a row.
  Index depth_;
  std::vector<Rank> ranks_;  // For each column, those of the high side and then of the low.
  std::vector<Instance<Key>> best_;
};

}  // namespace fracpool
