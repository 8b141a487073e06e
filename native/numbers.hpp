// Vectors of floats: loading them from any type of element, storing them, and transposing them.
#pragma once

#include "lanes.hpp"

namespace fracpool {

// A vector's worth of elements, each converted exactly.
template <class Real, class In>
Vector<Real> load_numbers(const std::uint8_t* from) {
#ifdef __AVX2__  // GCC would convert these in halves, or one by one.
  if constexpr (sizeof(In) < 4) {
    __m128i narrow{};
    std::memcpy(&narrow, from, sizeof(In) * kLanes<Real>);
    __m256i wide;
    if constexpr (sizeof(In) == 1) {
      wide = std::is_signed_v<In> ? _mm256_cvtepi8_epi32(narrow) : _mm256_cvtepu8_epi32(narrow);
    } else {
      wide = std::is_signed_v<In> ? _mm256_cvtepi16_epi32(narrow) : _mm256_cvtepu16_epi32(narrow);
    }
    if constexpr (std::is_same_v<Real, float>) {
      return _mm256_cvtepi32_ps(wide);
    } else {
      return _mm256_cvtepi32_pd(_mm256_castsi256_si128(wide));
    }
  } else if constexpr (std::is_same_v<In, float>) {
    return _mm256_cvtps_pd(load<__m128>(from));
  } else if constexpr (std::is_same_v<In, std::int32_t>) {
    return _mm256_cvtepi32_pd(load<__m128i>(from));
  }
#endif
  const auto elements = load<Vector<In, kLanes<Real>>>(from);
  if constexpr (sizeof(In) < 4) {
    using Integers = Vector<std::int32_t, kLanes<Real>>;
    return __builtin_convertvector(__builtin_convertvector(elements, Integers), Vector<Real>);
  }
  return __builtin_convertvector(elements, Vector<Real>);
}

// Each lane as the nearest `Out`, with halves to even. All must be in its range.
template <class Out, class Real>
auto rounded(Vector<Real> numbers) {
  using Outs = Vector<Out, kLanes<Real>>;
  if constexpr (std::is_floating_point_v<Out> || sizeof(Out) == 8) {
    return __builtin_convertvector(numbers, Outs);  // A sum of integers is whole already.
  } else {
    // Floats this large are whole numbers, whose lowest bits are those of an integer.
    constexpr Real kShift = Real{1.5} / std::numeric_limits<Real>::epsilon();
    const auto bits = as<Vector<Wide<Real>>>(numbers + kShift);
#ifdef __AVX2__
    if constexpr (std::is_same_v<Real, float>) {
      // The low bytes of each half go to its front, and then the two fronts are joined.
      const __m128i fronts =
          sizeof(Out) == 1 ? _mm_set1_epi32(0x0C080400) : _mm_set1_epi64x(0x0D0C090805040100);
      const __m256i packed =
          _mm256_shuffle_epi8(as<__m256i>(bits), _mm256_set_m128i(fronts, fronts));
      const __m256i order = sizeof(Out) == 1 ? _mm256_setr_epi32(0, 4, 0, 0, 0, 0, 0, 0)
                                             : _mm256_setr_epi32(0, 1, 4, 5, 0, 0, 0, 0);
      const __m256i joined = _mm256_permutevar8x32_epi32(packed, order);
      return load<Outs>(&joined);
    }
#endif
    return __builtin_convertvector(bits, Outs);
  }
}

// Transpose a square of as many rows as a vector has lanes. A pitch leads from a row to the next.
template <class Real>
void transpose(const Real* from, Index from_pitch, Real* to, Index to_pitch) {
#ifdef __AVX2__
  // Each half of a vector takes a row of its own, since shuffles within halves are the quick ones.
  constexpr Index kHalf = kLanes<Real> / 2;
#pragma GCC unroll 2
  for (Index column = 0; column < kLanes<Real>; column += kHalf, to += kHalf * to_pitch) {
    const auto two_rows = [&](Index row) {
      return _mm256_set_m128(load<__m128>(from + (row + kHalf) * from_pitch + column),
                             load<__m128>(from + row * from_pitch + column));
    };
    if constexpr (std::is_same_v<Real, float>) {
      const __m256 a = two_rows(0);
      const __m256 b = two_rows(1);
      const __m256 c = two_rows(2);
      const __m256 d = two_rows(3);
      const __m256 low_ab = _mm256_unpacklo_ps(a, b);
      const __m256 low_cd = _mm256_unpacklo_ps(c, d);
      const __m256 high_ab = _mm256_unpackhi_ps(a, b);
      const __m256 high_cd = _mm256_unpackhi_ps(c, d);
      store(to, _mm256_shuffle_ps(low_ab, low_cd, 0x44));
      store(to + to_pitch, _mm256_shuffle_ps(low_ab, low_cd, 0xEE));
      store(to + 2 * to_pitch, _mm256_shuffle_ps(high_ab, high_cd, 0x44));
      store(to + 3 * to_pitch, _mm256_shuffle_ps(high_ab, high_cd, 0xEE));
    } else {
      const __m256d a = _mm256_castps_pd(two_rows(0));
      const __m256d b = _mm256_castps_pd(two_rows(1));
      store(to, _mm256_unpacklo_pd(a, b));
      store(to + to_pitch, _mm256_unpackhi_pd(a, b));
    }
  }
#else
#pragma GCC unroll 4
  for (Index column = 0; column < kLanes<Real>; ++column) {
    Vector<Real> lanes{};
#pragma GCC unroll 4
    for (Index row = 0; row < kLanes<Real>; ++row) {
      lanes[row] = from[row * from_pitch + column];
    }
    store(to + column * to_pitch, lanes);
  }
#endif
}

}  // namespace fracpool
