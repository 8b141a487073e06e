// Vectors of integers, as wide as the build's processor has them, in GCC's and Clang's notation.
#pragma once

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "jobs.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace fracpool {

#ifdef __AVX2__
constexpr Index kVectorBytes = 32;
#else
constexpr Index kVectorBytes = 16;
#endif

template <class T>
constexpr Index kSize = sizeof(T);
template <class T>
constexpr Index kLanes = kVectorBytes / kSize<T>;
template <class T>
constexpr T kLowest = std::numeric_limits<T>::min();
template <class T>
constexpr T kHighest = std::numeric_limits<T>::max();

template <class T, Index Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(T) * Lanes)]] = T;
};
template <class T, Index Lanes = kLanes<T>>
using Vector = typename VectorOf<T, Lanes>::Type;

// The type of lane that can also hold an index.
template <class T>
using Wide = std::conditional_t<sizeof(T) == 8, std::int64_t, std::int32_t>;

template <class V>
V load(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof(V));
  return value;
}

template <class V>
void store(void* to, V value) {
  std::memcpy(to, &value, sizeof(V));
}

// The same bits as another type.
template <class To, class From>
To as(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return load<To>(&value);
}

template <class T>
Vector<T> lane_numbers() {
  Vector<T> lanes{};
  for (Index lane = 0; lane < kLanes<T>; ++lane) {
    lanes[lane] = static_cast<T>(lane);
  }
  return lanes;
}

template <class T>
Vector<T> splat(T value) {
  return Vector<T>{} + value;
}

template <class V>
V larger(V a, V b) {
  return a > b ? a : b;
}

template <class V>
V smaller(V a, V b) {
  return a < b ? a : b;
}

// How far ahead to ask for memory. The processor's own prefetcher stops at each page.
constexpr Index kAhead = 4096;

template <int Cache = 1>
void prefetch(const std::uint8_t* reading, Index ahead) {
  // An integer, since a pointer may not leave its array.
  const auto address = reinterpret_cast<std::uintptr_t>(reading) + ahead;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - Cache);
}

// Where two rows are read side by side, ask for the next two. They would overfill the first cache.
inline void prefetch_rows(const std::uint8_t* reading, Index row_bytes) {
  prefetch<2>(reading, std::max(kAhead, 2 * row_bytes));
}

// Whether a comparison held in any lane.
template <class V>
bool any(V held) {
#ifdef __AVX2__
  return _mm256_movemask_epi8(load<__m256i>(&held)) != 0;
#else
  const auto halves = load<Vector<std::uint64_t>>(&held);
  return (halves[0] | halves[1]) != 0;
#endif
}

// The first lane in which a comparison held. There must be one.
template <class T>
Index first_lane(Vector<T> held) {
#ifdef __AVX2__
  return __builtin_ctz(_mm256_movemask_epi8(load<__m256i>(&held))) / kSize<T>;
#else
  Index lane = 0;
  while (held[lane] == 0) {
    ++lane;
  }
  return lane;
#endif
}

// One bit for each lane of 32 or 64 bits in which a comparison held.
template <class T>
unsigned lane_bits(Vector<T> held) {
#ifdef __AVX2__
  return sizeof(T) == 4 ? _mm256_movemask_ps(load<__m256>(&held))
                        : _mm256_movemask_pd(load<__m256d>(&held));
#else
  unsigned bits = 0;
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    bits |= (held[lane] & 1U) << lane;
  }
  return bits;
#endif
}

// As many `From` as there are lanes of `To`, each with its sign extended.
template <class To, class From>
Vector<To> load_as(const std::uint8_t* from) {
#ifdef __AVX2__  // GCC would widen these one by one.
  if constexpr (sizeof(To) == 4 && sizeof(From) < 4) {
    const __m256i wide = sizeof(From) == 1 ? _mm256_cvtepi8_epi32(_mm_loadu_si64(from))
                                           : _mm256_cvtepi16_epi32(load<__m128i>(from));
    return load<Vector<To>>(&wide);
  }
#endif
  return __builtin_convertvector(load<Vector<From, kLanes<To>>>(from), Vector<To>);
}

// The same from element `at` of `count`, with zeros for what lies past the end.
template <class To, class From>
Vector<To> load_within(const std::uint8_t* data, Index at, Index count) {
  if (__builtin_expect(at + kLanes<To> <= count, 1)) {
    return load_as<To, From>(data + at * kSize<From>);
  }
  std::array<std::uint8_t, kVectorBytes> rest{};
  std::copy(data + at * kSize<From>, data + count * kSize<From>, rest.begin());
  return load_as<To, From>(rest.data());
}

// Store the first `count` lanes, or all if there are fewer, each converted to `To` and added to
// `base`.
template <class To, class From>
void store_as(std::uint8_t* to, Vector<From> lanes, Index count, To base = 0) {
  const auto converted = __builtin_convertvector(lanes, Vector<To, kLanes<From>>) + base;
  if (__builtin_expect(count >= kLanes<From>, 1)) {
    std::memcpy(to, &converted, sizeof(converted));
  } else {
    const auto copy = converted;  // Or the usual case would go through memory too.
    std::memcpy(to, &copy, count * kSize<To>);
  }
}

}  // namespace fracpool
