// For any k: each series has a bar, and the few instances that pass it are kept and sorted.
#pragma once

#include <functional>

#include "bags.hpp"

namespace fracpool {

template <class Order>
class Sieve {
 public:
  explicit Sieve(const RankJob& job)
      : bags_(job),
        job_(job),
        fold_(bags_.fold()),
        groups_((kGroupsPerRank * std::max(job.sides[0].k, job.sides[1].k) + kStep) / kStep *
                kStep),
        kept_{Kept(job.inner), Kept(job.inner)} {}

  // False if the order turned out not to hold.
  bool run(Index bag) {
    for (const int side : {0, 1}) {
      // Nothing passes on a side that is not wanted, or in the lanes after a row.
      bars_[side].assign(fold_ * job_.inner + kStep, kHighest<Key>);
      if (job_.sides[side].k != 0) {
        std::fill_n(bars_[side].begin(), fold_ * job_.inner, kLowest<Key>);
      }
    }
    if (job_.length >= 2 * groups_) {
      set_bars(bag);
    }
    scan(bag);
    for (Index series = 0; series < job_.inner; ++series) {
      for (const int side : {0, 1}) {
        auto& kept = kept_[side][series];
        if (static_cast<Index>(kept.size()) > job_.sides[side].k) {
          thin(series, side);
        }
        std::sort(kept.begin(), kept.end());
        bags_.write(bag, series, side, kept.data(), static_cast<Index>(kept.size()));
        kept.clear();
      }
    }
    return !bags_.refuted();
  }

 private:
  using Key = typename Order::Key;
  using Keys = Vector<Key>;
  using Kept = std::vector<std::vector<Instance<Key>>>;
  static constexpr Index kStep = kLanes<Key>;
  static constexpr Index kGroupsPerRank = 4;

  // Deal a series out into groups, like cards. At least k instances reach the k-th best of the
  // groups' peaks, and few more do, even if the series is sorted.
  void set_bars(Index bag) {
    Bags<Order> bags = bags_;
    const Index row = groups_ * job_.inner;
    peaks_[0].assign(row, kLowest<Key>);
    peaks_[1].assign(row, kLowest<Key>);
    Key* const high = peaks_[0].data();
    Key* const low = peaks_[1].data();
    for (Index start = 0; start < bags.size(); start += row) {
      for (Index lane = 0, end = std::min(row, bags.size() - start); lane < end; lane += kStep) {
        const auto keys = bags.keys(bag, start + lane);
        store(high + lane, larger(keys[0], load<Keys>(high + lane)));
        store(low + lane, larger(keys[1], load<Keys>(low + lane)));
      }
    }
    std::vector<Key> own(groups_);
    for (const int side : {0, 1}) {
      for (Index series = 0, k = job_.sides[side].k; k != 0 && series < job_.inner; ++series) {
        for (Index group = 0; group < groups_; ++group) {
          own[group] = peaks_[side][group * job_.inner + series];
        }
        std::nth_element(own.begin(), own.begin() + k - 1, own.end(), std::greater<>());
        raise_bar(series, side, std::max<Key>(own[k - 1], kLowest<Key> + 1) - 1);
      }
    }
  }

  void scan(Index bag) {
    Bags<Order> bags = bags_;
    const Index row = fold_ * job_.inner;
    const Key* const high = bars_[0].data();
    const Key* const low = bars_[1].data();
    for (Index start = 0; start < bags.size(); start += row) {
      for (Index lane = 0, end = std::min(row, bags.size() - start); lane < end; lane += kStep) {
        const auto keys = bags.keys(bag, start + lane);
        if (any((keys[0] > load<Keys>(high + lane)) | (keys[1] > load<Keys>(low + lane)))) {
          keep(keys[0], 0, start, lane);
          keep(keys[1], 1, start, lane);
        }
      }
    }
    bags_.learn(bags);
  }

  [[gnu::noinline]] void keep(Keys keys, int side, Index start, Index lane) {
    for (unsigned passed = lane_bits<Key>(keys > load<Keys>(&bars_[side][lane])); passed != 0;
         passed &= passed - 1) {
      const int i = __builtin_ctz(passed);
      const Index series = (start + lane + i) % job_.inner;
      auto& kept = kept_[side][series];
      kept.push_back({keys[i], static_cast<Key>((start + lane + i) / job_.inner)});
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
    for (Index part = 0; part < fold_; ++part) {
      bars_[side][part * job_.inner + series] = bar;
    }
  }

  Bags<Order> bags_;
  const RankJob& job_;
  Index fold_;
  Index groups_;
  std::array<Kept, 2> kept_;
  std::array<std::vector<Key>, 2> bars_;  // For each lane of a row.
  std::array<std::vector<Key>, 2> peaks_;
};

}  // namespace fracpool
