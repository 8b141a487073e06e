// Reading [outer, length, inner] as keys for both sides, and writing what was chosen.
#pragma once

#include <numeric>

#include "instances.hpp"
#include "order.hpp"

namespace fracpool {

// A bag is read in rows of a few instances, so that each lane of a row stays with one series.
template <class Order>
class Bags {
 public:
  using Bits = typename Order::Bits;
  using Key = typename Order::Key;
  using Keys = Vector<Key>;
  static constexpr Index kStep = kLanes<Key>;

  explicit Bags(const RankJob& job)
      : orders_{Order(job.in, true), Order(job.in, false)},
        job_(job),
        size_(job.length * job.inner),
        ahead_(std::max(kAhead, 8 * fold() * job.inner * kSize<Bits>)) {}

  Index size() const { return size_; }

  // Instances in a row: enough to fill whole vectors, unless one instance fills many.
  Index fold() const { return job_.inner >= 8 * kStep ? 1 : kStep / std::gcd(kStep, job_.inner); }

  // Whether whole vectors can be read from anywhere in this stretch of a bag.
  bool holds(Index start, Index length) const { return start + length + kStep <= size_; }

  // Give `take` the number and the keys of a vector in each of some rows, from element `at` of a
  // bag on. Past the bag's end, keys are the lowest.
  template <Index Rows, bool Whole, class Take>
  [[gnu::always_inline]] void each_row(Index bag, Index at, Index step, Take take) {
    if constexpr (Whole) {
#pragma GCC unroll 8
      for (Index row = 0; row < Rows; ++row) {
        take(row, keys<true>(bag, at + row * step));
      }
    } else {
      for (Index row = 0; row < Rows; ++row, at += step) {
        take(row, at < size_ ? keys<false>(bag, at) : std::array{lowest(), lowest()});
      }
    }
  }

  void learn(const Bags& copy) { orders_[0].learn(copy.orders_[0]); }
  bool refuted() const { return orders_[0].refuted(); }
  static Keys lowest() { return splat(kLowest<Key>); }

  // Write one side of a series, given its best `count` instances above the lowest key.
  void write(Index bag, Index series, int side, const Instance<Key>* best, Index count) const {
    const Side out = job_.sides[side];
    const Index first = bag * size_ + series;
    Index at = (bag * job_.inner + series) * out.k;
    const Index end = at + out.k;
    const auto bits_of = [&](Index index) {
      return load<Bits>(job_.in.data + (first + index * job_.inner) * kSize<Bits>);
    };
    const auto put = [&](Index index, Bits bits) {
      store(out.values + at * kSize<Bits>, bits);
      if (out.mask_itemsize == 4) {
        store(out.mask + at * 4, static_cast<std::int32_t>(index));
      } else if (out.mask_itemsize == 8) {
        store(out.mask + at * 8, index);
      }
      ++at;
    };
    for (Index rank = 0; rank < count; ++rank) {
      const auto [key, index] = best[rank];
      put(index, Order::kPlain ? orders_[side].bits(splat(key))[0] : bits_of(index));
    }
    if constexpr (Order::lowest_is_taken()) {
      const auto last = static_cast<Bits>(orders_[side].bits(lowest())[0]);
      const bool missing = job_.in.has_missing && static_cast<Bits>(job_.in.missing) == last;
      for (Index index = 0; !missing && at < end && index < job_.length; ++index) {
        const bool present =
            job_.in.where == nullptr || job_.in.where[first + index * job_.inner] == 0;
        if (present && bits_of(index) == last) {
          put(index, last);
        }
      }
    }
    for (Index left = end - at; left > 0; --left) {
      put(-1, static_cast<Bits>(job_.in.fill));
    }
  }

 private:
  template <bool SurelyWhole>
  std::array<Keys, 2> keys(Index bag, Index at) {
    const Index first = bag * size_;
    const bool whole = SurelyWhole || __builtin_expect(at + kStep <= size_, 1);
    const std::uint8_t* from = job_.in.data + (first + at) * kSize<Bits>;
    const Keys bits =
        whole ? load_as<Key, Bits>(from) : load_within<Key, Bits>(from, 0, size_ - at);
    prefetch(from, ahead_);
    std::array<Keys, 2> keys;
    if constexpr (Order::kPlain) {
      orders_[0].watch(bits);
      keys = {orders_[0].keys(bits), ~orders_[0].keys(bits)};
    } else {
      const Keys absent = orders_[0].absent(bits) | marks<Key>(job_.in, first + at);
      keys = {orders_[0].keys(bits, absent), orders_[1].keys(bits, absent)};
    }
    if (whole) {
      return keys;
    }
    const Keys beyond = lane_numbers<Key>() >= static_cast<Key>(size_ - at);
    return {beyond ? lowest() : keys[0], beyond ? lowest() : keys[1]};
  }

  std::array<Order, 2> orders_;
  RankJob job_;
  Index size_;
  Index ahead_;  // Whole rows where those are long, since they are read a part at a time.
};

}  // namespace fracpool
