// The commonest job in a single step: float32 planes whose windows are at most 2 by 2.
//
// With many channels last, each lane takes a channel. Otherwise it takes the window that would
// start at its element, and one shuffle then packs the lanes where a window does start.
#pragma once

#include "lanes.hpp"

namespace fracpool {

#ifdef __AVX2__

class Pairs {
 public:
  static bool suit(const PoolJob& job) {
    const Axis* across = across_of(job);
    const Axis* down = across - 1;
    return job.in.itemsize == 4 && job.in.infinity == kInfinity && !flushes_to_zero() &&
           std::all_of(job.axes.data(), down, is_kept) && across->starts != nullptr &&
           across->mask_stride == 1 && is_narrow(*across) && is_narrow(*down);
  }

  explicit Pairs(const PoolJob& job)
      : job_(job),
        across_(*across_of(job)),
        down_(*(across_of(job) - 1)),
        channels_(is_kept(job.axes.back()) ? job.axes.back().size : 1),
        outputs_(job.in.count / (down_.size * across_.size) * down_.count * across_.count),
        picks_((across_.size + kStep - 1) / kStep * kStep),
        counts_(picks_.size() / kStep) {
    std::uint32_t* const picks = picks_.data();
    std::uint8_t* const counts = counts_.data();
    const Axis across = across_;
    for (std::size_t window = 0, slot = 0; window < std::size_t(across.count); ++window, ++slot) {
      const auto start = static_cast<std::size_t>(across.starts[window]);
      slot = larger(slot, start / kStep * kStep);
      picks[slot] = start % kStep;
      counts[start / kStep] = slot % kStep + 1;
    }
    for (Index window = 0; window < across.count; ++window) {
      const Index start = across.starts[window];
      picks[start] |= static_cast<std::uint32_t>(across.ends[window] - start - 1) << 31U;
    }
  }

  // False if there is a NaN to omit.
  bool run() const {
    if (job_.mask == nullptr) {
      return each_row<void>();
    }
    return job_.mask_itemsize == 4 ? each_row<std::int32_t>() : each_row<Index>();
  }

 private:
  using Place = std::int32_t;
  using Places = Vector<Place>;
  using Floats = Vector<float>;
  static constexpr Index kStep = kLanes<float>;
  static constexpr Index kInfinity = 0x7F800000;

  static bool is_kept(const Axis& axis) { return axis.mask_stride == 0; }

  // The last axis, unless that has channels enough to fill a vector.
  static const Axis* across_of(const PoolJob& job) {
    const Axis* last = &job.axes.back();
    return is_kept(*last) && last->size >= kStep ? last - 1 : last;
  }

  static Places is_nan(Floats values) {
    return as<Places>(_mm256_cmp_ps(values, values, _CMP_UNORD_Q));
  }

  // Candidates meet in the order of their places, so a tie leaves the first.
  struct Best {
    Floats value;
    Places place;

    // The first NaN wins.
    Best against(Best later, Places counts = ~Places{}) const {
      const Places beaten = counts & ~(later.value <= value) & ~is_nan(value);
      return {beaten ? later.value : value, beaten ? later.place : place};
    }
  };

  // Some libraries set the processor to compare the smallest floats as zeros.
  static bool flushes_to_zero() { return (_mm_getcsr() & _MM_DENORMALS_ZERO_ON) != 0; }

  // Whether all planes have the same windows, of 1 or 2, and no two start together.
  static bool is_narrow(const Axis& axis) {
    if (axis.starts == nullptr) {
      return true;
    }
    Index faults = axis.ends[0] - axis.starts[0] > 2;
    for (Index i = 1; i < axis.count; ++i) {
      faults += (axis.ends[i] - axis.starts[i] > 2) + (axis.starts[i] == axis.starts[i - 1]);
    }
    return faults == 0 && axis.plane_step == 0;
  }

  template <class Mask>
  bool each_row() const {
    const Axis down = down_;
    const Index width = across_.size * channels_;
    Index out = 0;
    for (Index plane = 0; plane < job_.in.count; plane += down.size * width) {
      for (Index row = 0; row < down.count; ++row, out += across_.count * channels_) {
        const Index top = down.starts != nullptr ? down.starts[row] : row;
        const Index bottom = down.starts != nullptr ? down.ends[row] - 1 : row;
        const bool has_room = plane + (bottom + 1) * width + kStep <= job_.in.count &&
                              out + across_.count + kStep <= outputs_;
        const Places nans = channels_ > 1 ? pool_pixels<Mask>(plane, top, bottom, out)
                            : has_room    ? pool_row<Mask, false>(plane, top, bottom, out)
                                          : pool_row<Mask, true>(plane, top, bottom, out);
        if (job_.in.omit_nan && any(nans)) {
          return false;
        }
      }
    }
    return true;
  }

  // This and `pool_row` return the lanes in which a NaN won.
  template <class Mask>
  Places pool_pixels(Index plane, Index top, Index bottom, Index out) const {
    const std::uint8_t* const data = job_.in.data + plane * kSize<float>;
    std::uint8_t* const values = job_.values;
    [[maybe_unused]] std::uint8_t* const mask = job_.mask;
    [[maybe_unused]] const Index corner = job_.corner;
    const Axis across = across_;
    const Index channels = channels_;
    const Index stride = down_.mask_stride;
    const Places flip = splat<Place>(job_.highest ? 0 : kLowest<Place>);
    Places nans{};
    for (Index window = 0; window < across.count; ++window, out += channels) {
      const Index left = across.starts[window];
      const Index right = across.ends[window] - 1;
      for (Index next = 0; next < channels; next += kStep) {
        const Index channel = std::min(next, channels - kStep);
        const auto read = [&](Index row, Index column) {
          const auto* at =
              data + ((row * across.size + column) * channels + channel) * kSize<float>;
          prefetch_rows(at, across.size * channels * kSize<float>);
          return Best{as<Floats>(flip ^ load<Places>(at)),
                      splat(static_cast<Place>(row * stride + column))};
        };
        const auto of_row = [&](Index row) { return read(row, left).against(read(row, right)); };
        const Best best = of_row(top).against(of_row(bottom));
        nans |= is_nan(best.value);
        store(values + (out + channel) * kSize<float>, as<Places>(best.value) ^ flip);
        if constexpr (!std::is_void_v<Mask>) {
          store_as<Mask, Place>(mask + (out + channel) * kSize<Mask>, best.place, kStep,
                                static_cast<Mask>(corner));
        }
      }
    }
    return nans;
  }

  // What a step writes too far, the next one writes over.
  template <class Mask, bool NearEnd>
  Places pool_row(Index plane, Index top, Index bottom, Index out) const {
    // Copies, since the compiler must assume that the stores below could change any member.
    const std::uint8_t* const data = job_.in.data;
    std::uint8_t* const values = job_.values;
    [[maybe_unused]] std::uint8_t* const mask = job_.mask;
    [[maybe_unused]] const Index corner = job_.corner;
    const std::uint32_t* const picks = picks_.data();
    const std::uint8_t* counts = counts_.data();
    const Index width = across_.size;
    const Index stride = down_.mask_stride;
    const Places flip = splat<Place>(job_.highest ? 0 : kLowest<Place>);
    const auto read = [&](Index at) {
      const Index count = job_.in.count;
      return as<Floats>(flip ^
                        (NearEnd ? load_within<Place, Place>(data, std::min(at, count), count)
                                 : load<Places>(data + at * kSize<float>)));
    };
    Places lanes = first_lanes_;
    Places nans{};
    for (Index column = 0; column < width; column += kStep, lanes += kStep, out += *counts++) {
      const auto pick = load<Places>(picks + column);
      const auto of_row = [&](Index row) {
        const Index at = plane + row * width + column;
        const Best left{read(at), lanes + static_cast<Place>(row * stride)};
        const Best right{read(at + 1), left.place + 1};
        prefetch(data + at * kSize<float>, kAhead);
        return left.against(right, pick < 0);
      };
      const Best best = of_row(top).against(of_row(bottom));
      nans |= is_nan(best.value);
      const auto packed = [&](Places all) {
        return as<Places>(_mm256_permutevar8x32_epi32(as<__m256i>(all), as<__m256i>(pick)));
      };
      const Index room = NearEnd ? outputs_ - out : kStep;
      store_as<Place, Place>(values + out * kSize<float>, packed(as<Places>(best.value)) ^ flip,
                             room);
      if constexpr (!std::is_void_v<Mask>) {
        store_as<Mask, Place>(mask + out * kSize<Mask>, packed(best.place), room,
                              static_cast<Mask>(corner));
      }
    }
    return nans;
  }

  Places first_lanes_ = lane_numbers<Place>();
  const PoolJob& job_;
  Axis across_;
  Axis down_;
  Index channels_;
  Index outputs_;
  // A lane's sign bit is set if a window of 2 starts there. Its low bits say which lane it packs.
  std::vector<std::uint32_t> picks_;
  std::vector<std::uint8_t> counts_;  // Of the windows that start in each step.
};

#else

struct Pairs {
  static bool suit(const PoolJob& /*job*/) { return false; }
  explicit Pairs(const PoolJob& /*job*/) {}
  static bool run() { return false; }
};

#endif

}  // namespace fracpool
