// Means over pairs along a row, in windows of 2 or 4 rows: halving, the commonest mean of all.
#pragma once

#include "lanes.hpp"
#include "rows.hpp"

namespace fracpool {

#ifdef __AVX2__

// Integers of 8 or 16 bits. Each half of a vector takes as many whole pairs of pixels as fit.
template <class In, Index Height>
class IntegerHalves {
 public:
  explicit IntegerHalves(Index channels)
      : channels_(channels), step_(kHalf / (2 * channels * kSize<In>)*channels) {
    for (Index byte = 0; byte < kVectorBytes; ++byte) {
      const Index element = byte % kHalf / kSize<In>;
      const Index result = element / 2;
      const Index source = (result / channels * 2 + element % 2) * channels + result % channels;
      side_by_side_[byte] = static_cast<std::uint8_t>(source * kSize<In> + byte % kSize<In>);
      low_parts_[byte] = static_cast<std::uint8_t>(2 * element * kSize<In> + byte % kSize<In>);
    }
  }

  static bool suit(Index channels) { return 2 * channels * kSize<In> <= kHalf; }

  void pool(const std::array<const std::uint8_t*, Height> rows, Index count,
            std::uint8_t* out) const {
    const Index bytes = step_ * kSize<In>;
    const auto side_by_side = load<__m256i>(side_by_side_.data());
    const auto low_parts = load<__m256i>(low_parts_.data());
    Index at = 0;
    for (; at + bytes + kHalf / 2 <= count * kSize<In>; at += 2 * bytes) {
      Vector<Sum> sums{};
#pragma GCC unroll 4
      for (const std::uint8_t* row : rows) {
        prefetch_rows(row + 2 * at, 2 * count * kSize<In>);
        const __m256i pixels =
            _mm256_set_m128i(load<__m128i>(row + 2 * (at + bytes)), load<__m128i>(row + 2 * at));
        const auto pairs = as<Vector<Sum>>(_mm256_shuffle_epi8(pixels, side_by_side)) ^
                           static_cast<Sum>(kBias * ((1U << kBits) + 1));
        sums += (pairs & kHighest<Unsigned>)+(pairs >> kBits);
      }
      const __m256i means = _mm256_shuffle_epi8(as<__m256i>(mean_of(sums)), low_parts);
      _mm_storeu_si64(out + at, _mm256_castsi256_si128(means));
      _mm_storeu_si64(out + at + bytes, _mm256_extracti128_si256(means, 1));
    }
    for (Index result = at / kSize<In>; result < count; ++result) {
      const Index left = 2 * result - result % channels_;
      unsigned total = 0;
      for (const std::uint8_t* row : rows) {
        total += load<Unsigned>(row + left * kSize<In>) ^ kBias;
        total += load<Unsigned>(row + (left + channels_) * kSize<In>) ^ kBias;
      }
      store(out + result * kSize<In>, static_cast<Unsigned>(mean_of(total)));
    }
  }

 private:
  using Unsigned = std::make_unsigned_t<In>;
  using Sum = std::conditional_t<sizeof(In) == 1, std::uint16_t, std::uint32_t>;
  static constexpr Index kHalf = kVectorBytes / 2;
  static constexpr unsigned kBits = 8 * sizeof(In);
  // Makes signed elements unsigned. It is even, so it does not change which way a half goes.
  static constexpr Sum kBias = std::is_signed_v<In> ? 1U << (kBits - 1) : 0;

  template <class Sums>
  static Sums mean_of(Sums sums) {
    constexpr unsigned kShift = Height == 2 ? 2 : 3;
    const Sums is_odd = (sums >> kShift) & Sum{1};
    return ((sums + Sum{Height - 1} + is_odd) >> kShift) ^ kBias;
  }

  Index channels_;
  Index step_;  // How many results each half of a vector gives.
  std::array<std::uint8_t, kVectorBytes> side_by_side_{};  // Puts the two terms of a sum together.
  std::array<std::uint8_t, kVectorBytes> low_parts_{};     // Narrows each sum's lane to an element.
};

// float32 with one channel, summed as float64 in the same order as any other window.
template <Index Height>
class FloatHalves {
 public:
  explicit FloatHalves(Index /*channels*/) {}

  static bool suit(Index channels) { return channels == 1; }

  void pool(const std::array<const std::uint8_t*, Height> rows, Index count,
            std::uint8_t* out) const {
    constexpr double kShare = 0.5 / Height;
    constexpr Index kBytes = sizeof(float);
    Index at = 0;
    for (; at + 4 <= count; at += 4) {
      __m256d near{};
      __m256d far{};
#pragma GCC unroll 4
      for (const std::uint8_t* row : rows) {
        prefetch_rows(row + 2 * at * kBytes, 2 * count * kBytes);
        near += _mm256_cvtps_pd(load<__m128>(row + 2 * at * kBytes));
        far += _mm256_cvtps_pd(load<__m128>(row + (2 * at + 4) * kBytes));
      }
      const __m128 means = _mm256_cvtpd_ps(_mm256_hadd_pd(near, far) * kShare);
      store(out + at * kBytes, _mm_permute_ps(means, _MM_SHUFFLE(3, 1, 2, 0)));
    }
    for (; at < count; ++at) {
      double left = 0;
      double right = 0;
      for (const std::uint8_t* row : rows) {
        left += load<float>(row + 2 * at * kBytes);
        right += load<float>(row + (2 * at + 1) * kBytes);
      }
      store(out + at * kBytes, static_cast<float>((left + right) * kShare));
    }
  }
};

template <class In, Index Height>
bool halve_rows(const SumJob& job, RowWalk& walk) {
  using Halves =
      std::conditional_t<std::is_same_v<In, float>, FloatHalves<Height>, IntegerHalves<In, Height>>;
  if (!Halves::suit(walk.channels())) {
    return false;
  }
  const Halves halves(walk.channels());
  std::uint8_t* out = job.values;
  walk.each([&](const std::vector<Row>& rows) {
    std::array<const std::uint8_t*, Height> starts{};
    for (Index row = 0; row < Height; ++row) {
      starts[row] = job.in.data + rows[row].at * kSize<In>;
    }
    halves.pool(starts, walk.pooled_length(), out);
    out += walk.pooled_length() * kSize<In>;
  });
  return true;
}

#endif

// Take the unweighted means of elements that are all present. False if the job is of another kind.
template <class In>
bool halve([[maybe_unused]] const SumJob& job) {
#ifdef __AVX2__
  if constexpr (sizeof(In) <= 2 || std::is_same_v<In, float>) {
    RowWalk walk(job.axes);
    const Index height = walk.has_pairs() ? walk.even_height() : 0;
    return (height == 2 && halve_rows<In, 2>(job, walk)) ||
           (height == 4 && halve_rows<In, 4>(job, walk));
  }
#endif
  return false;
}

}  // namespace fracpool
