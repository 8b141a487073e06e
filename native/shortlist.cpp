// For a k too large to filter: drop the middle of each series, so that NumPy has less to sort.
//
// A sample gives a bar for each side. What lies beyond the bars is kept, and copies of the bars
// stand in for all that equals them. So the shortlist has the same extreme values as the series.
#include <cmath>

#include "order.hpp"

namespace fracpool {

#ifdef __AVX2__
namespace {

using Key = std::int32_t;
using Keys = Vector<Key>;
constexpr Index kStep = kLanes<Key>;
constexpr Index kFloatDoubles = 0x800000;  // The distance between the keys of x and 2x.

// For each set of lanes, as bits, the numbers of those lanes.
constexpr auto kLanesOfBits = [] {
  std::array<std::array<Key, kStep>, 256> table{};
  for (unsigned bits = 0; bits < table.size(); ++bits) {
    for (unsigned lane = 0, count = 0; lane < kStep; ++lane) {
      table[bits][count] = static_cast<Key>(lane);
      count += bits >> lane & 1U;
    }
  }
  return table;
}();

// Store the chosen lanes one after another, and return how many. It writes a whole vector.
Index store_chosen(Key* to, Keys lanes, Keys chosen) {
  const unsigned bits = lane_bits<Key>(chosen);
  const auto numbers = load<__m256i>(kLanesOfBits[bits].data());
  store(to, _mm256_permutevar8x32_epi32(as<__m256i>(lanes), numbers));
  return __builtin_popcount(bits);
}

Index sum_of(Keys lanes) {
  Index sum = 0;
  for (Index lane = 0; lane < kStep; ++lane) {
    sum += lanes[lane];
  }
  return sum;
}

// A key that at least `wanted` keys reach, and few more exceed. With a `flip` of -1, from below.
Key bar_for(const std::vector<Keys>& keys, Index wanted, Key flip) {
  Keys peaks = splat(kLowest<Key>);
  for (const Keys each : keys) {
    peaks = larger(peaks, each ^ flip);
  }
  const auto lanes = as<std::array<Key, kStep>>(peaks);
  Index reached = kLowest<Key>;
  Index missed = *std::max_element(lanes.begin(), lanes.end()) + Index{1};
  // Bisect, but first try the peak itself and then half of it, since a bar is mostly near.
  for (Index step = 1; missed - reached > 1; step = std::max(kFloatDoubles, 2 * step)) {
    const Index middle = std::max((reached + missed) / 2, missed - step);
    Keys counts{};
#pragma GCC unroll 4
    for (const Keys each : keys) {
      counts -= (each ^ flip) > static_cast<Key>(middle - 1);
    }
    const Index count = sum_of(counts);
    (count < wanted ? missed : reached) = middle;
    if (count >= wanted && count <= wanted + wanted / 64) {
      break;
    }
  }
  const Key bar = wanted == 0 ? kHighest<Key> : static_cast<Key>(reached);
  return (splat(bar) ^ flip)[0];
}

template <class Order>
class Shortlist {
 public:
  explicit Shortlist(const ShortlistJob& job)
      : order_(job.in, true), job_(job), kept_(job.room + 2 * kStep) {}

  // Where a sample misleads, the whole series gives the bars. False if that fails too.
  bool run(Index series) {
    const std::uint8_t* const row = job_.in.data + series * job_.length * kSize<Key>;
    const bool listed =
        keep_beyond(row, bars_of(row, job_.stride)) || keep_beyond(row, bars_of(row, 1));
    std::memcpy(job_.out + series * job_.room * kSize<Key>, kept_.data(), job_.room * kSize<Key>);
    return listed && !order_.refuted();
  }

 private:
  using Bars = std::array<Key, 2>;  // The high one, then the low.

  // Bars that k or a few more reach, judged by one element in each `stride`.
  Bars bars_of(const std::uint8_t* row, Index stride) {
    sample_.resize(job_.length / stride / kStep);
    Index shift = 0;  // It keeps the sample from following one column of an image.
    for (Keys& keys : sample_) {
      Keys bits{};
#pragma GCC unroll 8
      for (Index lane = 0; lane < kStep; ++lane, row += stride * kSize<Key>) {
        bits[lane] = load<Key>(row + shift * kSize<Key>);
      }
      keys = order_.keys(bits);
      shift = shift + 1 < stride ? shift + 1 : 0;
    }
    // The sample's count is about Poisson's, so this margin is 2.5 standard deviations.
    const auto wanted = [stride](Index k) {
      const double expected = static_cast<double>(k) / static_cast<double>(stride);
      return stride == 1 ? k : static_cast<Index>(std::ceil(expected + 2.5 * std::sqrt(expected)));
    };
    return {bar_for(sample_, wanted(job_.k[0]), 0), bar_for(sample_, wanted(job_.k[1]), -1)};
  }

  // Fill `kept_`. False if it has no room for what lies beyond the bars, or too few reach them.
  bool keep_beyond(const std::uint8_t* row, Bars bars) {
    const Key high = bars[0];
    const Key low = bars[1];
    Order order = order_;  // Copies can stay in registers.
    Key* const kept = kept_.data();
    const Index length = job_.length;
    const Index room = job_.room;
    Keys above{};
    Keys at_high{};
    Keys at_low{};
    Index count = 0;
    const auto keep = [&](Keys bits, Keys inside) {
      const Keys keys = order.keys(bits);
      order.watch(bits);
      above -= (keys > high) & inside;
      at_high -= (keys == high) & inside;
      at_low -= (keys == low) & inside;
      count += store_chosen(kept + count, bits, ((keys > high) | (keys < low)) & inside);
    };
    Index at = 0;
    for (; at + kStep <= length && count <= room; at += kStep) {
      prefetch<2>(row + at * kSize<Key>, length * kSize<Key>);  // The next series, to be sampled.
      keep(load<Keys>(row + at * kSize<Key>), splat<Key>(-1));
    }
    keep(load_within<Key, Key>(row, at, length),
         lane_numbers<Key>() < static_cast<Key>(length - at));
    order_.learn(order);
    const Index lacking_high = std::max<Index>(0, job_.k[0] - sum_of(above));
    const Index lacking_low = std::max<Index>(0, job_.k[1] - (count - sum_of(above)));
    if (low > high || lacking_high > sum_of(at_high) || lacking_low > sum_of(at_low) ||
        count + lacking_high + lacking_low > room) {
      return false;
    }
    // More copies of a bar than there were change neither side's k most extreme.
    std::fill_n(kept + count, lacking_low, order.bits(splat(low))[0]);
    const Key filler = order.bits(splat(job_.k[0] > 0 ? high : low))[0];
    std::fill(kept + count + lacking_low, kept + room, filler);
    return true;
  }

  Order order_;
  const ShortlistJob& job_;
  std::vector<Keys> sample_;
  std::vector<Key> kept_;
};

template <bool Float>
bool shortlist_all(const ShortlistJob& job) {
  Shortlist<Plain<Key, Float, Key>> list(job);
  Index series = 0;
  while (series < job.in.count / job.length && list.run(series)) {
    ++series;
  }
  return series == job.in.count / job.length;
}

}  // namespace

bool shortlist(const ShortlistJob& job) {
  return job.in.infinity != 0 ? shortlist_all<true>(job) : shortlist_all<false>(job);
}
#else
bool shortlist(const ShortlistJob& /*job*/) { return false; }  // It would not be worth its time.
#endif

}  // namespace fracpool
