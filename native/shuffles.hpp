// Narrow windows along a row: a vector of windows picks each tap out of two vectors of the row.
#pragma once

#include "candidates.hpp"

namespace fracpool {

#ifdef __AVX2__

template <class Key>
class Shuffles {
 public:
  // Make the tables. False if the windows lie too far apart for them.
  bool plan(const Index* starts, const Index* ends, Index count, Index inner, Index widest) {
    const Index run = inner * kSize<Key> / kSize<Unit>;
    vectors_ = (count * run + kLanes<Unit> - 1) / kLanes<Unit>;
    taps_ = std::max<Index>(widest, 2);
    picks_.resize(vectors_ * taps_);
    for (Index tap = 0; tap < taps_; ++tap) {
      Index window = 0;
      Index within = 0;
      for (Index group = 0; group < vectors_ * kGroups; ++group) {
        // A window that has run out repeats its last element, and so do lanes past the last window.
        const auto source = [&] { return std::min(starts[window] + tap, ends[window] - 1) * run; };
        const Index base = source();
        Pick& pick = picks_[group / kGroups * taps_ + tap];
        pick.bases[group % kGroups] = base * kSize<Unit>;
        for (Index lane = 0; lane < kGroupLanes; ++lane) {
          const Index offset = source() + within - base;
          if (offset >= 2 * kGroupLanes) {
            return false;
          }
          pick.offsets[group % kGroups * kGroupLanes + lane] = static_cast<Unit>(
              offset < kGroupLanes ? offset : kLowest<Unit> + offset - kGroupLanes);
          if (++within == run) {
            within = 0;
            window = std::min(window + 1, count - 1);
          }
        }
      }
    }
    return true;
  }

  template <bool Placed>
  void apply(Batch<Key, Placed> in, Batch<Key, Placed> out, Index rows) const {
    const Index taps = taps_;
    const Pick* const picks = picks_.data();
    const Index length = vectors_ * kLanes<Key>;
    const auto each_row = [&](auto more_taps) {
      for (Index row = 0; row < rows; ++row) {
        const Pick* pick = picks;
        for (Index at = 0; at < length; at += kLanes<Key>, pick += taps) {
          auto best = picked(in[row], pick[0]).against(picked(in[row], pick[1]));
          for (Index tap = 2; more_taps && tap < taps; ++tap) {
            best = best.against(picked(in[row], pick[tap]));
          }
          out[row].put(at, best);
        }
      }
    };
    taps == 2 ? each_row(std::false_type{}) : each_row(std::true_type{});
  }

 private:
  // AVX2 moves 32-bit units across a whole vector, but bytes only within each half of one.
  using Unit = std::conditional_t<sizeof(Key) >= 4, std::int32_t, std::int8_t>;
  static constexpr Index kGroups = sizeof(Unit) == 4 ? 1 : 2;
  static constexpr Index kGroupLanes = kLanes<Unit> / kGroups;

  struct Pick {
    std::array<Unit, kLanes<Unit>> offsets;  // With the sign bit set for the second vector.
    std::array<Index, kGroups> bases;        // In bytes.
  };

  template <bool Placed>
  static Best<Vector<Key>, Placed> picked(Cursor<Key, Placed> row, const Pick& pick) {
    return {shuffled(row.keys, pick), Placed ? shuffled(row.places, pick) : Vector<Key>{}};
  }

  static Vector<Key> shuffled(const void* row, const Pick& pick) {
    const auto* bytes = static_cast<const std::uint8_t*>(row);
    const auto offsets = load<__m256i>(pick.offsets.data());
    const std::uint8_t* first = bytes + pick.bases.front();
    __m256i both;
    if constexpr (kGroups == 1) {
      const __m256 near = _mm256_permutevar8x32_ps(load<__m256>(first), offsets);
      const __m256 far = _mm256_permutevar8x32_ps(load<__m256>(first + 32), offsets);
      both = _mm256_castps_si256(_mm256_blendv_ps(near, far, _mm256_castsi256_ps(offsets)));
    } else {
      const std::uint8_t* second = bytes + pick.bases.back();
      const __m256i near = _mm256_set_m128i(load<__m128i>(second), load<__m128i>(first));
      const __m256i far = _mm256_set_m128i(load<__m128i>(second + 16), load<__m128i>(first + 16));
      // This shuffle gives 0 where the sign bit is set.
      both = _mm256_shuffle_epi8(near, offsets) |
             _mm256_shuffle_epi8(far, offsets ^ _mm256_set1_epi8(kLowest<Unit>));
    }
    return load<Vector<Key>>(&both);
  }

  std::vector<Pick> picks_;
  Index vectors_ = 0;
  Index taps_ = 0;
};

#else

template <class Key>
struct Shuffles {
  bool plan(const Index*, const Index*, Index, Index, Index) { return false; }

  template <bool Placed>
  void apply(Batch<Key, Placed>, Batch<Key, Placed>, Index) const {}
};

#endif

}  // namespace fracpool
