// The weighted sum or mean of each window, in one pass over the input.
//
// First the rows of a window are added up, into one row of floats. Then several such rows are
// transposed, so that a vector holds one column of them all, and adding across a window is again
// adding whole vectors. Rows with many channels need no transposing. Long rows go in chunks that
// fit the cache.
//
// Every result adds its terms in the same order, wherever it lies in a block. Where elements may
// be missing, the weights of those that are present are summed in the same way.
#include <cfenv>
#include <cmath>
#include <stdexcept>

#include "halves.hpp"
#include "numbers.hpp"
#include "rows.hpp"

namespace fracpool {
namespace {

constexpr Index kChunkElements = 1024;
constexpr Index kManyChannels = 16;
constexpr Index kRowsAtOnce = 4;
constexpr Index kUnroll = 4;

bool may_be_missing(const Elements& in) {
  return in.where != nullptr || in.has_missing || in.omit_nan;
}

// The element of type T whose bits these are.
template <class T>
T from_bits(Index bits) {
  if constexpr (std::is_floating_point_v<T>) {
    return as<T>(static_cast<Wide<T>>(bits));
  }
  return static_cast<T>(bits);
}

// Where sums go, and beside them the weights that they are sums over.
template <class Real>
struct Sums {
  Real* values;
  Real* weights;

  Sums operator+(Index step) const { return {values + step, weights + step}; }
};

// A part of some rows of the input.
struct Span {
  const Row* rows;
  Index height;
  Index first;
  Index length;
};

// `Bytes` bytes of an array from `at` on, with zeros for what lies past its end.
template <Index Bytes>
class Padded {
 public:
  const std::uint8_t* at(const std::uint8_t* data, Index at, Index size) {
    if (__builtin_expect(at + Bytes <= size, 1)) {
      return data + at;
    }
    rest_.fill(0);
    std::copy(data + at, data + size, rest_.begin());
    return rest_.data();
  }

 private:
  std::array<std::uint8_t, Bytes> rest_;
};

// Add up the rows of a span, onto the sums if `onto`. Writes whole steps, so past the span's end.
template <class In, class Real, bool Skips>
void add_rows(const Elements in, const Span span, bool onto, const Sums<Real> sums) {
  using Reals = Vector<Real>;
  constexpr Index kStep = kUnroll * kLanes<Real>;
  const Real missing = in.has_missing ? static_cast<Real>(from_bits<In>(in.missing)) : NAN;
  const auto omit_nan = splat<Wide<Real>>(in.omit_nan ? -1 : 0);
  Padded<kStep * kSize<In>> elements;
  Padded<kStep> marks;
  for (Index column = 0; column < span.length; column += kStep) {
    std::array<Reals, kUnroll> values{};
    std::array<Reals, kUnroll> weights{};
    if (onto) {
#pragma GCC unroll 4
      for (Index part = 0; part < kUnroll; ++part) {
        values[part] = load<Reals>(sums.values + column + part * kLanes<Real>);
        if constexpr (Skips) {
          weights[part] = load<Reals>(sums.weights + column + part * kLanes<Real>);
        }
      }
    }
    for (const Row* row = span.rows; row < span.rows + span.height; ++row) {
      const Index at = row->at + span.first + column;
      const std::uint8_t* from = elements.at(in.data, at * kSize<In>, in.count * kSize<In>);
      const std::uint8_t* marked = Skips && in.where ? marks.at(in.where, at, in.count) : nullptr;
      prefetch<2>(from, kChunkElements * kSize<In>);
      const auto weight = static_cast<Real>(row->weight);
#pragma GCC unroll 4
      for (Index part = 0; part < kUnroll; ++part) {
        Reals numbers = load_numbers<Real, In>(from + part * kLanes<Real> * kSize<In>);
        if constexpr (Skips) {
          auto absent = (numbers == missing) | ((numbers != numbers) & omit_nan);
          if (marked != nullptr) {
            absent |= load_numbers<Real, std::uint8_t>(marked + part * kLanes<Real>) != 0;
          }
          numbers = absent ? Reals{} : numbers;
          weights[part] += absent ? Reals{} : splat(weight);
        }
        values[part] += numbers * weight;
      }
    }
#pragma GCC unroll 4
    for (Index part = 0; part < kUnroll; ++part) {
      store(sums.values + column + part * kLanes<Real>, values[part]);
      if constexpr (Skips) {
        store(sums.weights + column + part * kLanes<Real>, weights[part]);
      }
    }
  }
}

// The value next to `value`, below it or above it.
template <class T>
T neighbour(T value, bool below) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::nextafter(value, below ? -T{INFINITY} : T{INFINITY});
  } else {
    const auto bits = static_cast<std::make_unsigned_t<T>>(value);
    return static_cast<T>(below ? bits - 1 : bits + 1);
  }
}

// Write `count` results from number `first` on.
template <class Out, class Real>
void write_results(const SumJob& job, const Sums<Real> results, Index first, Index count) {
  constexpr Index kStep = kLanes<Real>;
  std::uint8_t* const out = job.values + first * kSize<Out>;
  const auto at = [&](Index i) {
    return rounded<Out, Real>(load<Vector<Real>>(results.values + i));
  };
  if (count < kStep) {
    const auto few = at(0);
    std::memcpy(out, &few, count * kSize<Out>);
  } else {
    for (Index i = 0; i + kStep < count; i += kStep) {
      store(out + i * kSize<Out>, at(i));
    }
    store(out + (count - kStep) * kSize<Out>, at(count - kStep));
  }
  if (!may_be_missing(job.in)) {
    return;
  }
  const Out fill = from_bits<Out>(job.fill);
  const bool avoid_fill = job.avoid_fill;
  for (Index i = 0; i < count; ++i) {
    if (results.weights[i] == 0) {
      store(out + i * kSize<Out>, fill);
    } else if (avoid_fill && load<Out>(out + i * kSize<Out>) == fill) {
      store(out + i * kSize<Out>, neighbour(fill, static_cast<Real>(fill) > results.values[i]));
    }
  }
  for (Index i = 0; job.empty != nullptr && i < count; ++i) {
    job.empty[first + i] = results.weights[i] == 0;
  }
}

// The steps that depend on the types of element and result.
template <class Real>
struct Steps {
  void (*add_rows)(Elements, Span, bool, Sums<Real>);
  void (*write_results)(const SumJob&, Sums<Real>, Index, Index);
};

template <class Real, bool Skips>
class Summer {
 public:
  Summer(const SumJob& job, Steps<Real> steps)
      : job_(job),
        steps_(steps),
        walk_(job.axes),
        channels_(walk_.channels()),
        batch_(channels_ < kManyChannels ? kStep : 1) {
    for (const Axis& axis : job.axes) {
      whole_ *= static_cast<Real>(axis.weights.whole);
    }
    plan_windows();
    // A pitch that is no multiple of a page keeps the rows in different parts of the cache.
    pitch_ = (longest_ / kRoom + 2) / 2 * 2 * kRoom + kRoom;
    memory_.resize((Skips ? 4 : 2) * batch_ * pitch_ / kStep);
  }

  void run() {
    walk_.each([&](const std::vector<Row>& rows) {
      rows_.insert(rows_.end(), rows.begin(), rows.end());
      first_rows_[++waiting_] = static_cast<Index>(rows_.size());
      if (waiting_ == batch_) {
        flush();
      }
    });
    if (waiting_ > 0) {
      flush();
    }
  }

 private:
  using Reals = Vector<Real>;
  static constexpr Index kStep = kLanes<Real>;
  static constexpr Index kRoom = kUnroll * kStep;  // What a step may write past a row's end.

  // A window along a row, in a chunk's sums. Its first and last columns have weights of their own.
  struct Window {
    Index first;
    Index last;
    Real first_weight;
    Real last_weight;
    Real weight;  // Of all its columns.
  };

  // Some windows, and the elements of a row that they cover.
  struct Chunk {
    Index first_window;
    Index windows;
    Index first;
    Index length;
  };

  void plan_windows() {
    const Axis& axis = walk_.across();
    windows_.resize(axis.count);
    for (Index number = 0; number < axis.count; ++number) {
      const Index first = axis.starts[number] * channels_;
      const Index end = axis.ends[number] * channels_;
      if (chunks_.empty() || end - chunks_.back().first > kChunkElements) {
        chunks_.push_back({number, 0, first, 0});
      }
      Chunk& chunk = chunks_.back();
      chunk.windows += 1;
      chunk.length = end - chunk.first;
      longest_ = std::max({longest_, chunk.length, chunk.windows * channels_});
      const Index width = axis.ends[number] - axis.starts[number];
      const double first_weight = axis.weights.of(number, true, false);
      const double last_weight = axis.weights.of(number, width == 1, true);
      const double between = static_cast<double>(width - 2) * axis.weights.whole;
      windows_[number] = {
          (first - chunk.first) * batch_, (end - channels_ - chunk.first) * batch_,
          static_cast<Real>(first_weight), static_cast<Real>(last_weight),
          static_cast<Real>(width == 1 ? first_weight : first_weight + between + last_weight)};
    }
  }

  // One of two buffers, which the steps read and write in turn.
  Sums<Real> buffer(Index number) {
    Real* const values = reinterpret_cast<Real*>(memory_.data()) + number * batch_ * pitch_;
    return {values, Skips ? values + 2 * batch_ * pitch_ : values};
  }

  void flush() {
    const Reals row_weights = weights_of_rows();
    const Sums<Real> a = buffer(0);
    const Sums<Real> b = buffer(1);
    for (const Chunk& chunk : chunks_) {
      const Index results = chunk.windows * channels_;
      add_down(chunk, a);
      if (batch_ == 1) {
        add_across(chunk, row_weights, a, b);
      } else {
        transpose_all(chunk.length, a, {1, pitch_}, b, {kStep, kStep});
        add_across(chunk, row_weights, b, a);
        transpose_all(results, a, {kStep, kStep}, b, {1, pitch_});
      }
      for (Index row = 0; row < waiting_; ++row) {
        const Index first = (written_ + row) * walk_.pooled_length();
        steps_.write_results(job_, b + row * pitch_, first + chunk.first_window * channels_,
                             results);
      }
    }
    written_ += waiting_;
    waiting_ = 0;
    rows_.clear();
  }

  // For each lane, the weight of the rows that it sums.
  Reals weights_of_rows() const {
    std::array<Real, kStep> weights{};
    for (Index lane = 0; lane < kStep; ++lane) {
      const Index own = std::min(lane, waiting_ - 1);
      for (Index row = first_rows_[own]; row < first_rows_[own + 1]; ++row) {
        weights[lane] += static_cast<Real>(rows_[row].weight);
      }
    }
    return load<Reals>(weights.data());
  }

  void add_down(const Chunk& chunk, Sums<Real> sums) const {
    // What earlier chunks left in a lane without a row would be summed again and again.
    for (Index lane = waiting_; lane < batch_; ++lane) {
      std::fill_n(sums.values + lane * pitch_, chunk.length, 0);
      std::fill_n(sums.weights + lane * pitch_, chunk.length, 0);
    }
    for (Index lane = 0; lane < waiting_; ++lane) {
      const Index end = first_rows_[lane + 1];
      for (Index row = first_rows_[lane]; row < end; row += kRowsAtOnce) {
        const Span span{&rows_[row], std::min(kRowsAtOnce, end - row), chunk.first, chunk.length};
        steps_.add_rows(job_.in, span, row > first_rows_[lane], sums + lane * pitch_);
      }
    }
  }

  // How a buffer holds squares: the distance for each column, and that between a square's rows.
  struct Layout {
    Index column;
    Index pitch;
  };

  static void transpose_all(Index columns, Sums<Real> from, Layout in, Sums<Real> to, Layout out) {
    for (Index at = 0; at < columns; at += kStep) {
      transpose(from.values + at * in.column, in.pitch, to.values + at * out.column, out.pitch);
      if constexpr (Skips) {
        transpose(from.weights + at * in.column, in.pitch, to.weights + at * out.column, out.pitch);
      }
    }
  }

  // Add up each window's columns, and divide. What a step writes too far, the next one writes over.
  void add_across(const Chunk& chunk, Reals row_weights, Sums<Real> columns, Sums<Real> out) const {
    const Index stride = channels_ * batch_;
    const auto between = static_cast<Real>(walk_.across().weights.whole);
    const bool mean = job_.mean;
    const Reals whole = splat(whole_);
    const Window* const end = windows_.data() + chunk.first_window + chunk.windows;
    for (const Window* next = end - chunk.windows; next < end; ++next, out = out + stride) {
      const Window window = *next;
      const auto add = [&](const Real* from) {
        Reals total = load<Reals>(from + window.first) * window.first_weight;
        if (window.last > window.first) {
          for (Index at = window.first + stride; at < window.last; at += stride) {
            total += load<Reals>(from + at) * between;
          }
          total += load<Reals>(from + window.last) * window.last_weight;
        }
        return total;
      };
      for (Index lane = 0; lane < stride; lane += kStep) {
        Reals weights = row_weights * window.weight;
        if constexpr (Skips) {
          weights = add(columns.weights + lane);
          store(out.weights + lane, weights);
          weights = weights == 0 ? whole : weights;
        }
        store(out.values + lane, add(columns.values + lane) / (mean ? weights : whole));
      }
    }
  }

  const SumJob& job_;
  Steps<Real> steps_;
  RowWalk walk_;
  Index channels_;
  Index batch_;     // How many rows of results are made together.
  Real whole_ = 1;  // The weight of an element that no axis shares.
  std::vector<Window> windows_;
  std::vector<Chunk> chunks_;
  Index longest_ = 0;  // The most elements or results in a chunk's row.
  Index pitch_ = 0;
  std::vector<Reals> memory_;                  // As vectors, so that it is aligned.
  std::vector<Row> rows_;                      // Those of the waiting rows of results,
  std::array<Index, kStep + 1> first_rows_{};  // and where the rows of each begin.
  Index waiting_ = 0;
  Index written_ = 0;
};

template <class In, class Real, class Out>
void sum_as(const SumJob& job) {
  if (may_be_missing(job.in)) {
    Summer<Real, true>(job, {add_rows<In, Real, true>, write_results<Out, Real>}).run();
  } else {
    Summer<Real, false>(job, {add_rows<In, Real, false>, write_results<Out, Real>}).run();
  }
}

template <class In>
void sum_of(const SumJob& job) {
  const bool weighted = std::any_of(job.axes.begin(), job.axes.end(),
                                    [](const Axis& axis) { return axis.weights.first != nullptr; });
  if (job.mean && !weighted && !may_be_missing(job.in) && halve<In>(job)) {
    return;
  }
  if constexpr (sizeof(In) <= 2) {
    if (job.mean && job.single) {
      return sum_as<In, float, In>(job);
    }
  }
  if (job.mean || std::is_floating_point_v<In>) {
    return sum_as<In, double, In>(job);
  }
  job.as_floats ? sum_as<In, double, double>(job) : sum_as<In, double, std::int64_t>(job);
}

}  // namespace

void sum(const SumJob& job) {
  const bool is_unsigned = job.in.is_unsigned;
  std::feclearexcept(FE_OVERFLOW);
  if (job.in.infinity != 0) {
    job.in.itemsize == 4 ? sum_of<float>(job) : sum_of<double>(job);
  } else if (job.in.itemsize == 1) {
    is_unsigned ? sum_of<std::uint8_t>(job) : sum_of<std::int8_t>(job);
  } else if (job.in.itemsize == 2) {
    is_unsigned ? sum_of<std::uint16_t>(job) : sum_of<std::int16_t>(job);
  } else {
    is_unsigned ? sum_of<std::uint32_t>(job) : sum_of<std::int32_t>(job);
  }
  if (std::fetestexcept(FE_OVERFLOW) != 0) {
    throw std::overflow_error("a sum is beyond the range of its floats");
  }
}

}  // namespace fracpool
