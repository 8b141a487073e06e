// The winner of each window, in one pass over the input.
//
// A row is the last axis that has windows, with everything after it. The rows of a window on the
// earlier axes are merged lane by lane, which leaves one row to pool across. Rows go through each
// step in batches that fit the first cache.
#include <utility>

#include "across.hpp"
#include "order.hpp"
#include "pairs.hpp"

namespace fracpool {
namespace {

constexpr Index kBatchBytes = 8192;

struct Rows {
  explicit Rows(const std::vector<Axis>& axes) : across(static_cast<Index>(axes.size()) - 1) {
    while (axes[across].starts == nullptr) {
      inner *= axes[across--].size;
    }
    length = axes[across].size * inner;
    pooled_length = axes[across].count * inner;
    strides.assign(axes.size(), 1);
    for (Index axis = static_cast<Index>(axes.size()) - 1; axis > 0; --axis) {
      strides[axis - 1] = strides[axis] * axes[axis].size;
    }
    for (Index axis = axes[across].plane_step != 0 ? 1 : 0; axis < across; ++axis) {
      sharing *= axes[axis].count;
    }
  }

  Index across;
  Index inner = 1;
  Index length;
  Index pooled_length;
  Index sharing = 1;  // How many pooled rows have the same windows.
  std::vector<Index> strides;
};

// Where something starts: in the block, and in a mask.
struct Start {
  Index at;
  Index place;

  Start moved(Start step, Index times) const {
    return {at + step.at * times, place + step.place * times};
  }
};

template <class Order, bool Placed>
class Pooler {
 public:
  explicit Pooler(const PoolJob& job)
      : order_(job.in, job.highest),
        job_(job),
        rows_(job.axes),
        pitch_((rows_.length + kStep - 1) / kStep * kStep),
        batch_(std::clamp<Index>(kBatchBytes / kSize<Key> / pitch_, 1, rows_.sharing)),
        merged_(batch_ * pitch_),
        pooled_(batch_ * rows_.pooled_length),
        across_(job.axes[rows_.across].count, rows_.inner),
        starts_(rows_.across) {
    if constexpr (Placed) {
      number_lanes();
    }
  }

  // False if the order turned out not to hold.
  bool run() {
    const Axis& across = job_.axes[rows_.across];
    across_.plan(across.starts, across.ends, rows_.sharing);
    starts_[0] = {{0, 0}};
    walk(0);
    flush();
    return !refuted_;
  }

 private:
  using Bits = typename Order::Bits;
  using Key = typename Order::Key;
  using Keys = Vector<Key>;
  static constexpr Index kStep = kLanes<Key>;
  static constexpr Key kNowhere = kHighest<Key>;

  void number_lanes() {
    lane_places_.assign(pitch_, 0);
    Index length = 1;
    for (Index axis = static_cast<Index>(job_.axes.size()) - 1; axis >= rows_.across; --axis) {
      const auto stride = static_cast<Key>(job_.axes[axis].mask_stride);
      for (Index lane = length; lane < length * job_.axes[axis].size; ++lane) {
        lane_places_[lane] = lane_places_[lane - length] + stride;
      }
      length *= job_.axes[axis].size;
    }
  }

  // Visit each window of `axis`, within the window of the earlier axes that `starts_` lists.
  void walk(Index axis) {
    const Axis own = job_.axes[axis];
    const Index stride = rows_.strides[axis];
    for (Index window = 0; window < own.count && !refuted_; ++window) {
      if (axis == 0) {
        enter_plane(window);
      }
      const Index bound = plane_ * own.plane_step + window;
      const Index first = own.starts != nullptr ? own.starts[bound] : window;
      const Index last = own.starts != nullptr ? own.ends[bound] : window + 1;
      if (axis + 1 == rows_.across) {
        merge_window(starts_[axis], {stride, own.mask_stride}, first, last - 1);
        continue;
      }
      starts_[axis + 1].clear();
      for (const Start& start : starts_[axis]) {
        for (Index i = first; i < last; ++i) {
          starts_[axis + 1].push_back(start.moved({stride, own.mask_stride}, i));
        }
      }
      walk(axis + 1);
    }
  }

  void enter_plane(Index plane) {
    const Axis& across = job_.axes[rows_.across];
    plane_ = plane;
    if (across.plane_step != 0 && plane > 0) {
      flush();
      const Index bound = plane * across.plane_step;
      across_.plan(across.starts + bound, across.ends + bound, rows_.sharing);
    }
  }

  // Two rows at a time, the last one twice if need be: so windows of 1 and of 2 take one path.
  void merge_window(const std::vector<Start>& starts, Start step, Index first, Index last) {
    const Start origin = starts.front();
    merge_rows<false>(origin.moved(step, first), origin.moved(step, std::min(first + 1, last)));
    for (const Start& start : starts) {
      for (Index i = &start == starts.data() ? first + 2 : first; i <= last; i += 2) {
        merge_rows<true>(start.moved(step, i), start.moved(step, std::min(i + 1, last)));
      }
    }
    if (++waiting_ == batch_) {
      flush();
    }
  }

  template <bool Onto>
  void merge_rows(Start a, Start b) {
    // Copies, since the compiler must assume that the stores below could change any member.
    Order order = order_;
    const Elements in = job_.in;
    const Index row_bytes = rows_.length * kSize<Bits>;
    const Key* lane_places = lane_places_.data();
    const auto row = merged_.begin() + waiting_ * pitch_;
    const auto read = [&](auto near_end, Start start, Index lane) {
      const Index at = start.at + lane;
      const Keys bits = near_end ? load_within<Key, Bits>(in.data, at, in.count)
                                 : load_as<Key, Bits>(in.data + at * kSize<Bits>);
      prefetch_rows(in.data + at * kSize<Bits>, row_bytes);
      const Keys place =
          Placed ? load<Keys>(lane_places + lane) + static_cast<Key>(start.place) : Keys{};
      if constexpr (Order::kPlain) {
        order.watch(bits);
        return Best<Keys, Placed>{order.keys(bits), place};
      } else {
        const Keys absent = order.absent(bits) | marks<Key>(in, at);
        return Best<Keys, Placed>{order.keys(bits, absent), place | (absent & kNowhere)};
      }
    };
    const auto merge = [&](auto near_end) {
      for (Index lane = 0, pitch = pitch_; lane < pitch; lane += kStep) {
        const auto best = read(near_end, a, lane).against(read(near_end, b, lane));
        row.put(lane, Onto ? best.against(row.get(lane)) : best);
      }
    };
    b.at + pitch_ <= in.count ? merge(std::false_type{}) : merge(std::true_type{});
    order_.learn(order);
  }

  void flush() {
    across_.apply({merged_.begin(), pitch_}, {pooled_.begin(), rows_.pooled_length}, waiting_);
    const Index count = std::exchange(waiting_, 0) * rows_.pooled_length;
    write_values(count);
    if constexpr (Placed) {
      if (job_.mask != nullptr) {
        job_.mask_itemsize == 4 ? write_mask<std::int32_t>(count) : write_mask<Index>(count);
      }
    }
    if constexpr (Order::kPlain) {
      refuted_ |= order_.saw_nan() || (order_.saw_negative_zero() && zero_won(count));
    } else {
      copy_shared(count);
    }
    written_ += count;
  }

  bool zero_won(Index count) {
    const Key* keys = pooled_.begin().keys;
    Index zeros = 0;
    for (Index at = 0; at < count; ++at) {
      zeros += Order::is_zero(keys[at]);
    }
    return zeros != 0;
  }

  void write_values(Index count) {
    const Order order = order_;
    const auto pooled = pooled_.begin();
    [[maybe_unused]] const Keys fill = splat<Key>(static_cast<Bits>(job_.in.fill));
    std::uint8_t* values = job_.values + written_ * kSize<Bits>;
    for (Index at = 0; at < count; at += kStep) {
      const auto best = pooled.get(at);
      Keys bits = order.bits(best.key);
      if constexpr (!Order::kPlain) {
        bits = best.place == kNowhere ? fill : bits;
      }
      store_as<Bits, Key>(values + at * kSize<Bits>, bits, count - at);
    }
  }

  template <class Mask>
  void write_mask(Index count) {
    const Key* places = pooled_.begin().places;
    std::uint8_t* mask = job_.mask + written_ * kSize<Mask>;
    const auto corner = static_cast<Mask>(job_.corner);
    for (Index at = 0; at < count; ++at) {
      const Key place = places[at];
      store<Mask>(mask + at * kSize<Mask>, place == kNowhere ? -1 : corner + place);
    }
  }

  // Fetch from the input each winner that is a zero or a NaN.
  void copy_shared(Index count) {
    const auto pooled = pooled_.begin();
    for (Index at = 0; at < count; at += kStep) {
      const Keys shared = Order::shared(pooled.get(at).key);
      for (Index lane = 0, lanes = any(shared) ? std::min(kStep, count - at) : 0; lane < lanes;
           ++lane) {
        if (shared[lane] != 0) {
          const Index output = written_ + at + lane;
          const Index source = source_of(output, pooled.places[at + lane]);
          store(job_.values + output * kSize<Bits>,
                load<Bits>(job_.in.data + source * kSize<Bits>));
        }
      }
    }
  }

  // The element of the block that has this place, in the plane of this output.
  Index source_of(Index output, Index place) const {
    Index source = 0;
    for (Index axis = static_cast<Index>(job_.axes.size()) - 1; axis >= 0; --axis) {
      const Axis& own = job_.axes[axis];
      if (own.mask_stride == 0) {
        source += output % own.count * rows_.strides[axis];
      }
      output /= own.count;
    }
    for (const Index axis : job_.pooled) {
      source += place / job_.axes[axis].mask_stride * rows_.strides[axis];
      place %= job_.axes[axis].mask_stride;
    }
    return source;
  }

  Order order_;
  const PoolJob& job_;
  Rows rows_;
  Index pitch_;  // A row's length in whole vectors.
  Index batch_;
  Buffer<Key, Placed> merged_;
  Buffer<Key, Placed> pooled_;
  Across<Key, Placed> across_;
  std::vector<std::vector<Start>> starts_;
  std::vector<Key> lane_places_;
  Index plane_ = 0;
  Index waiting_ = 0;  // Rows of `merged_`.
  Index written_ = 0;
  bool refuted_ = false;
};

}  // namespace

void pool(const PoolJob& job) {
  const bool paired = may_be_plain(job.in) && Pairs::suit(job);
  if (paired && Pairs(job).run()) {
    return;
  }
  for_type(job.in, [&](auto bits, auto is_float) {
    using Bits = decltype(bits);
    // If the pairs were tried, they found a NaN.
    if (!paired && may_be_plain(job.in) &&
        (job.mask == nullptr ? Pooler<Plain<Bits, is_float, Bits>, false>(job).run()
                             : Pooler<Plain<Bits, is_float, Wide<Bits>>, true>(job).run())) {
      return;
    }
    Pooler<General<Bits, is_float>, true>(job).run();
  });
}

}  // namespace fracpool
