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
  bool run() const { return job_.highest ? run_for<true>() : run_for<false>(); }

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

  static Places either_nan(Floats a, Floats b) {
    return as<Places>(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
  }

  // Candidates meet in the order of their places, so a tie leaves the first, and so does a NaN.
  template <bool Highest, bool Careful>
  struct Best {
    Floats value;
    Places place;

    Best against(Best later) const {
      const Places beats = Highest ? later.value > value : later.value < value;
      if constexpr (Careful) {
        const Places wins =
            beats | (either_nan(later.value, later.value) & ~either_nan(value, value));
        return {wins ? later.value : value, wins ? later.place : place};
      }
      // On a tie these give their second argument.
      return {Highest ? _mm256_max_ps(later.value, value) : _mm256_min_ps(later.value, value),
              beats ? later.place : place};
    }
  };

  // Each kind of loop pools one row of windows, and returns the lanes in which it met a NaN. Only
  // a careful one then has the right result, or may come near the end of an array.
  template <bool Highest, class Mask>
  struct Loops {
    const std::uint8_t* data;
    std::uint8_t* values;
    std::uint8_t* mask;
    const std::uint32_t* picks;
    const std::uint8_t* counts;
    Axis across;
    Index channels;
    Index inputs;
    Index outputs;
    Index stride;
    Index corner;
    Places first_lanes;

    template <bool Careful>
    [[gnu::always_inline]] Places pool(Index plane, Index top, Index bottom, Index out) const {
      return channels > 1 ? by_channel<Careful>(plane, top, bottom, out)
                          : by_column<Careful>(plane, top, bottom, out);
    }

    template <bool Careful>
    [[gnu::always_inline]] Places by_channel(Index plane, Index top, Index bottom,
                                             Index out) const {
      Places nans{};
      for (Index window = 0; window < across.count; ++window, out += channels) {
        const Index first = across.starts[window];
        const Index last = across.ends[window] - 1;
        for (Index next = 0; next < channels; next += kStep) {
          const Index channel = std::min(next, channels - kStep);
          const auto read = [&](Index row, Index column) {
            const Index at = plane + (row * across.size + column) * channels + channel;
            prefetch_rows(data + at * kSize<float>, across.size * channels * kSize<float>);
            return Best<Highest, Careful>{load<Floats>(data + at * kSize<float>),
                                          splat(static_cast<Place>(row * stride + column))};
          };
          const auto of_row = [&](Index row) {
            const auto left = read(row, first);
            const auto right = read(row, last);
            nans |= either_nan(left.value, right.value);
            return left.against(right);
          };
          const auto best = of_row(top).against(of_row(bottom));
          write(out + channel, as<Places>(best.value), best.place, kStep);
        }
      }
      return nans;
    }

    // What a step writes too far, the next one writes over.
    template <bool Careful>
    [[gnu::always_inline]] Places by_column(Index plane, Index top, Index bottom, Index out) const {
      const std::uint8_t* count = counts;
      const auto below = splat(static_cast<Place>((bottom - top) * stride));
      Places corners = first_lanes + static_cast<Place>(top * stride);
      Places nans{};
      for (Index column = 0; column < across.size;
           column += kStep, corners += kStep, out += *count++) {
        const auto pick = load<Places>(picks + column);
        const auto read = [&](Index row, Index shift) {
          const Index at = plane + row * across.size + column + shift;
          if (shift == 0) {
            prefetch(data + at * kSize<float>, kAhead);
          }
          return as<Floats>(Careful ? load_within<Place, Place>(data, std::min(at, inputs), inputs)
                                    : load<Places>(data + at * kSize<float>));
        };
        // In a window of 1 the element meets itself. Places count from the window's corner.
        const auto of_row = [&](Floats left, Floats next, Places place) {
          const Floats right = _mm256_blendv_ps(left, next, as<Floats>(pick));
          return Best<Highest, Careful>{left, place}.against({right, place + 1});
        };
        const Floats upper = read(top, 0);
        const Floats lower = read(bottom, 0);
        nans |= either_nan(upper, lower);
        const auto best =
            of_row(upper, read(top, 1), Places{}).against(of_row(lower, read(bottom, 1), below));
        const auto packed = [&](Places all) {
          return as<Places>(_mm256_permutevar8x32_epi32(as<__m256i>(all), as<__m256i>(pick)));
        };
        write(out, packed(as<Places>(best.value)), packed(corners + best.place),
              Careful ? outputs - out : kStep);
      }
      return nans;
    }

    [[gnu::always_inline]] void write(Index out, Places bits, Places places, Index room) const {
      store_as<Place, Place>(values + out * kSize<float>, bits, room);
      if constexpr (!std::is_void_v<Mask>) {
        store_as<Mask, Place>(mask + out * kSize<Mask>, places, room, static_cast<Mask>(corner));
      }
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

  template <bool Highest>
  bool run_for() const {
    if (job_.mask == nullptr) {
      return each_row<Highest, void>();
    }
    return job_.mask_itemsize == 4 ? each_row<Highest, std::int32_t>() : each_row<Highest, Index>();
  }

  template <bool Highest, class Mask>
  bool each_row() const {
    // Copies, since the compiler must assume that a loop's stores could change any member.
    const Axis down = down_;
    const Index inputs = job_.in.count;
    const Index width = across_.size * channels_;
    const Index pooled_width = across_.count * channels_;
    const Index outputs = inputs / (down.size * width) * down.count * pooled_width;
    const Loops<Highest, Mask> loops{job_.in.data,     job_.values,    job_.mask,
                                     picks_.data(),    counts_.data(), across_,
                                     channels_,        inputs,         outputs,
                                     down.mask_stride, job_.corner,    lane_numbers<Place>()};
    bool nans = false;  // Where one row has them, the next is likely to.
    for (Index plane = 0, out = 0; plane < inputs; plane += down.size * width) {
      for (Index row = 0; row < down.count; ++row, out += pooled_width) {
        const Index top = down.starts != nullptr ? down.starts[row] : row;
        const Index bottom = down.starts != nullptr ? down.ends[row] - 1 : row;
        const bool has_room =
            plane + (bottom + 1) * width + kStep <= inputs && out + pooled_width + kStep <= outputs;
        if (nans || !has_room || any(loops.template pool<false>(plane, top, bottom, out))) {
          nans = any(loops.template pool<true>(plane, top, bottom, out));
          if (nans && job_.in.omit_nan) {
            return false;
          }
        }
      }
    }
    return true;
  }

  const PoolJob& job_;
  Axis across_;
  Axis down_;
  Index channels_;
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
