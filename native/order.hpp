// Every dtype, rule and direction becomes one problem: find the highest signed integer.
//
// An order turns elements, held as `Bits`, into keys. A better element has a higher key, and equal
// ones have equal keys. `Plain` is tried first, and `General` takes over where it does not hold.
#pragma once

#include "lanes.hpp"

namespace fracpool {

template <class Bits, class Key>
Vector<Key> flip_for(const Elements& in, bool highest) {
  const Vector<Key> sign = splat<Key>(in.is_unsigned ? kLowest<Bits> : 0);
  return highest ? sign : ~sign;
}

// For elements among which nothing is missing or NaN. Their bits are a few steps from a key, which
// tells -0.0 from 0.0: so where there is a -0.0, no zero may win.
template <class BitsType, bool Float, class KeyType>
class Plain {
 public:
  using Bits = BitsType;
  using Key = KeyType;
  using Keys = Vector<Key>;
  static constexpr bool kPlain = true;

  Plain(const Elements& in, bool highest)
      : flip_(flip_for<Bits, Key>(in, highest)), infinity_(static_cast<Key>(in.infinity)) {}

  Keys keys(Keys bits) const { return mirrored(bits) ^ flip_; }
  Keys bits(Keys keys) const { return mirrored(keys ^ flip_); }
  static constexpr bool lowest_is_taken() { return !Float && sizeof(Bits) == sizeof(Key); }

  void watch(Keys bits) {
    if constexpr (Float) {
      lowest_bits_ = smaller(lowest_bits_, bits);
      highest_magnitude_ = larger(highest_magnitude_, bits & kHighest<Bits>);
    }
  }

  // Take over what a copy has watched.
  void learn(const Plain& copy) {
    lowest_bits_ = copy.lowest_bits_;
    highest_magnitude_ = copy.highest_magnitude_;
  }

  bool saw_nan() const { return Float && any(highest_magnitude_ > infinity_); }
  bool saw_negative_zero() const { return Float && any(lowest_bits_ == kLowest<Bits>); }
  bool refuted() const { return saw_nan() || saw_negative_zero(); }

  // Whether a key is that of either zero, in either direction.
  static bool is_zero(Key key) { return key == 0 || key == -1; }

 private:
  // The bits of negative floats run backwards.
  static Keys mirrored(Keys bits) { return Float ? bits ^ ((bits < 0) & kHighest<Bits>) : bits; }

  Keys flip_;
  Keys lowest_bits_{};
  Keys highest_magnitude_{};
  Key infinity_;
};

// For any elements. What is absent has the lowest key, and keys do not tell zeros or NaNs apart.
template <class BitsType, bool Float>
class General {
 public:
  using Bits = BitsType;
  using Key = Wide<Bits>;
  using Keys = Vector<Key>;
  static constexpr bool kPlain = false;

  General(const Elements& in, bool highest)
      : flip_(flip_for<Bits, Key>(in, highest)),
        infinity_(splat(static_cast<Key>(in.infinity))),
        omit_nan_(splat<Key>(in.omit_nan ? -1 : 0)),
        has_missing_(splat<Key>(in.has_missing ? -1 : 0)),
        missing_(number_keys(splat<Key>(static_cast<Bits>(in.missing)))) {}

  Keys absent(Keys bits) const {
    return ((number_keys(bits) == missing_) & has_missing_) | (is_nan(bits) & omit_nan_);
  }

  Keys keys(Keys bits, Keys absent) const {
    Keys present = number_keys(bits);
    // Not for integers, whose `is_nan` is a literal: clang-tidy can crash on that as a condition.
    if constexpr (Float) {
      present = is_nan(bits) ? splat<Key>(kHighest<Bits>) : present;
    }
    return absent ? splat(kLowest<Key>) : present;
  }

  // The inverse of `keys`, but for those that are `shared`.
  Keys bits(Keys keys) const {
    if constexpr (Float) {
      const Keys magnitude = larger(keys, Keys{} - larger(keys, splat<Key>(-kHighest<Key>)));
      return magnitude | ((flip_ ? keys > 0 : keys < 0) & kLowest<Bits>);
    }
    return keys ^ flip_;
  }

  // The keys that stand for several patterns of bits.
  static Keys shared(Keys keys) { return Float ? (keys == 0) | (keys == kHighest<Bits>) : Keys{}; }
  static constexpr bool lowest_is_taken() { return !Float && sizeof(Bits) == sizeof(Key); }
  void learn(const General& /*copy*/) {}
  static constexpr bool refuted() { return false; }

 private:
  Keys is_nan(Keys bits) const { return Float ? (bits & kHighest<Bits>) > infinity_ : Keys{}; }

  Keys number_keys(Keys bits) const {
    if constexpr (Float) {
      const Keys negative = (bits ^ flip_) < 0;
      return ((bits & kHighest<Bits>)^negative) - negative;
    }
    return bits ^ flip_;
  }

  Keys flip_;
  Keys infinity_;
  Keys omit_nan_;
  Keys has_missing_;
  Keys missing_;
};

// Which lanes, from element `at` on, are marked as missing.
template <class Key>
Vector<Key> marks(const Elements& in, Index at) {
  return in.where == nullptr ? Vector<Key>{}
                             : load_within<Key, std::int8_t>(in.where, at, in.count) != 0;
}

inline bool may_be_plain(const Elements& in) { return in.where == nullptr && !in.has_missing; }

// Call `work(Bits{}, is_float)` for the elements' type, with `is_float` a compile-time constant.
template <class Work>
void for_type(const Elements& in, Work work) {
  const auto with = [&](auto bits) {
    return in.infinity != 0 ? work(bits, std::true_type{}) : work(bits, std::false_type{});
  };
  switch (in.itemsize) {
    case 1:
      return work(std::int8_t{}, std::false_type{});
    case 2:
      return with(std::int16_t{});
    case 4:
      return with(std::int32_t{});
    default:
      return with(std::int64_t{});
  }
}

}  // namespace fracpool
