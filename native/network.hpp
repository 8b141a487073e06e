// For short series: every lane keeps its own k best in order, and a series merges its lanes at the
// end.
#pragma once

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
  static constexpr Index kPanelBytes = 262144;  // Of ranks that stay in the second cache.
  static constexpr Index kQueue = 64;

  struct Rank {
    Keys keys;
    Keys rows;
  };

  // A vector that some lane has room for, and the ranks that it is to join.
  struct Arrival {
    Rank newcomer;
    Rank* ranks;
  };

  // Which vectors get in is a matter of chance, so they are queued without a branch.
  void scan(Index bag, Index first, Index last) {
    Bags<Order> bags = bags_;  // A copy can stay in registers.
    const Index high = job_.sides[0].k;
    const Index low = job_.sides[1].k;
    std::array<Arrival, kQueue> highs;
    std::array<Arrival, kQueue> lows;
    Arrival* next_high = highs.data();
    Arrival* next_low = lows.data();
    const auto admit = [&] {
      std::for_each(highs.data(), next_high, [&](const Arrival& each) { insert(each, high); });
      std::for_each(lows.data(), next_low, [&](const Arrival& each) { insert(each, low); });
      next_high = highs.data();
      next_low = lows.data();
    };
    Rank* const panel = ranks_.data() + first * depth_;
    Keys row{};
    Index seen = 0;
    for (Index start = 0, step = row_; start < bags.size(); start += step, row += 1) {
      const Index end = std::min(start + last * kStep, bags.size());
      Rank* ranks = panel;
      for (Index at = start + first * kStep; at < end; at += kStep, ranks += high + low) {
        const auto keys = bags.keys(bag, at);
        if (high != 0) {
          *next_high = {{keys[0], row}, ranks};
          next_high += any(keys[0] > ranks[high - 1].keys);
        }
        if (low != 0) {
          *next_low = {{keys[1], row}, ranks + high};
          next_low += any(keys[1] > ranks[high + low - 1].keys);
        }
        if (++seen % kQueue == 0) {
          admit();
        }
      }
    }
    admit();
    bags_.learn(bags);
  }

  // In each lane, the ranks that the newcomer beats move down by one.
  static void insert(const Arrival& arrival, Index k) {
    const auto [newcomer, ranks] = arrival;
    Rank moving = newcomer;
    for (Index i = 0; i < k; ++i) {
      const Rank held = ranks[i];
      const Keys beaten = newcomer.keys > held.keys;
      ranks[i] = {larger(held.keys, moving.keys), beaten ? moving.rows : held.rows};
      moving = {smaller(held.keys, newcomer.keys), beaten ? held.rows : newcomer.rows};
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
