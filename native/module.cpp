// The Python module. It trusts no argument: whatever it is given, the kernels stay in bounds.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "jobs.hpp"

namespace fracpool {
namespace {

namespace nb = nanobind;

// Elements come as unsigned integers of their width, since not every dtype has a buffer format.
using Input = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using Output = nb::ndarray<nb::c_contig, nb::device::cpu>;
using Bounds = nb::ndarray<const Index, nb::c_contig, nb::device::cpu>;
// Unsigned, the bits of infinity, omit NaN, the bits of the missing value, and those of the fill.
using Rule = std::tuple<bool, Index, bool, std::optional<Index>, Index>;
using CutWeights = std::tuple<Input, Input, std::variant<Index, double>>;  // As in `Weights`.
// Axis, starts, ends, mask stride and weights.
using Cut = std::tuple<Index, Bounds, Bounds, Index, std::optional<CutWeights>>;

constexpr Index kMostPlaces = std::numeric_limits<std::int32_t>::max() - 64;

void require(bool holds, const char* what) {
  if (!holds) {
    throw std::invalid_argument(what);
  }
}

template <class Array>
Index size_of(const Array& array) {
  return static_cast<Index>(array.size());
}

template <class Array>
Index length_of(const Array& array, std::size_t axis) {
  return static_cast<Index>(array.shape(axis));
}

std::uint8_t* bytes_of(const Output& array) { return static_cast<std::uint8_t*>(array.data()); }

const std::uint8_t* bytes_of(const Input& array) {
  return static_cast<const std::uint8_t*>(array.data());
}

bool is_width(Index bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }

bool fits(const std::optional<Output>& mask, Index count) {
  return !mask || (size_of(*mask) == count && (mask->itemsize() == 4 || mask->itemsize() == 8));
}

Elements elements_of(const Input& x, const std::optional<Input>& where, const Rule& rule) {
  const auto [is_unsigned, infinity, omit_nan, missing, fill] = rule;
  const auto itemsize = static_cast<Index>(x.itemsize());
  require(is_width(itemsize), "elements must have 1, 2, 4 or 8 bytes");
  require(x.size() > 0, "the block is empty");
  require(!where || (where->size() == x.size() && where->itemsize() == 1),
          "the marks must be a byte for each element");
  return {bytes_of(x),
          where ? bytes_of(*where) : nullptr,
          size_of(x),
          itemsize,
          is_unsigned && infinity == 0,
          infinity,
          omit_nan,
          missing.has_value(),
          missing.value_or(0),
          fill};
}

void check_windows(const Axis& axis, Index planes) {
  for (Index first = 0; first < planes * axis.count; first += axis.count) {
    const Index* starts = axis.starts + first;
    const Index* ends = axis.ends + first;
    Index faults = starts[0] < 0 || ends[0] <= starts[0] || ends[axis.count - 1] > axis.size;
    for (Index i = 1; i < axis.count; ++i) {  // A sum, which has no branch.
      faults += (ends[i] <= starts[i]) + (starts[i] < starts[i - 1]) + (ends[i] < ends[i - 1]);
    }
    require(faults == 0, "windows must be non-empty, in order and in range");
  }
}

bool copies(const Axis& axis) {
  bool same = axis.count == axis.size && axis.plane_step == 0 && !axis.splits_elements();
  for (Index i = 0; same && i < axis.count; ++i) {
    same = axis.starts[i] == i && axis.ends[i] == i + 1;
  }
  return same;
}

// None unless they are given as this type of number.
template <class Number>
Weights<Number> weights_of(const std::optional<CutWeights>& given, Index count) {
  if (!given || !std::holds_alternative<Number>(std::get<2>(*given))) {
    return {};
  }
  const auto data_of = [count](const Input& weights) {
    require(size_of(weights) == count && weights.dtype() == nb::dtype<Number>(),
            "each window needs its two weights, of the type of a whole one");
    return static_cast<const Number*>(weights.data());
  };
  const auto& [first, last, whole] = *given;
  return {data_of(first), data_of(last), std::get<Number>(whole)};
}

bool is_by_plane(const std::vector<Cut>& cuts) {
  return !cuts.empty() && std::get<1>(cuts[0]).ndim() == 2;
}

// A job's axes: the block's own, after one of length 1 unless the first counts planes.
std::vector<Axis> axes_of(const Input& x, const std::vector<Cut>& cuts) {
  const bool by_plane = is_by_plane(cuts);
  const Index shift = by_plane ? 0 : 1;
  std::vector<Axis> axes(shift, Axis{1, 1, nullptr, nullptr, 0, 0});
  for (std::size_t axis = 0; axis < x.ndim(); ++axis) {
    axes.push_back({length_of(x, axis), length_of(x, axis), nullptr, nullptr, 0, 0});
  }
  require(!cuts.empty(), "no axis has windows");
  for (const auto& [number, starts, ends, stride, weights] : cuts) {
    require(number >= 1 - shift && number < static_cast<Index>(x.ndim()), "no such axis");
    Axis& axis = axes[number + shift];
    require(axis.starts == nullptr && stride > 0, "an axis needs one cut, and a positive stride");
    const Index planes = axes[0].size;
    const Index count = size_of(starts) / planes;
    require(count > 0 && size_of(starts) == planes * count && ends.size() == starts.size(),
            "each plane needs as many starts and ends as the others");
    axis = {axis.size, count, starts.data(), ends.data(), by_plane ? count : 0, stride};
    axis.weights = weights_of<double>(weights, count);
    axis.shares = weights_of<Index>(weights, count);
    check_windows(axis, planes);
  }
  // An axis that only copies joins the rows, as long as some axis still has windows.
  auto with_windows = static_cast<Index>(cuts.size());
  for (Axis& axis : axes) {
    if (axis.starts != nullptr && with_windows > 1 && copies(axis)) {
      axis.starts = nullptr;
      --with_windows;
    }
  }
  return axes;
}

// Check that the votes of a window cannot overflow.
void check_shares(const std::vector<Axis>& axes) {
  Votes most = 1;
  for (const Axis& axis : axes) {
    const auto [first, last, whole] = axis.shares;
    Index widest = 1;
    for (Index window = 0; axis.starts != nullptr && window < axis.count; ++window) {
      widest = std::max(widest, axis.ends[window] - axis.starts[window]);
      require(first == nullptr || (std::min(first[window], last[window]) > 0 &&
                                   std::max(first[window], last[window]) <= whole),
              "a share must be above 0, and at most a whole one");
    }
    if (__builtin_mul_overflow(most, widest, &most) || __builtin_mul_overflow(most, whole, &most)) {
      throw std::overflow_error("the shares are too fine");
    }
  }
}

Index count_windows(const std::vector<Axis>& axes) {
  Index count = 1;
  for (const Axis& axis : axes) {
    require(!__builtin_mul_overflow(count, axis.count, &count), "there are too many windows");
  }
  return count;
}

// Whether each element has a place of its own, which fits 32 bits. Returns the highest.
Index check_places(const PoolJob& job) {
  Index highest = 0;
  for (auto number = job.pooled.rbegin(); number != job.pooled.rend(); ++number) {
    const Axis& axis = job.axes[*number];
    require(axis.mask_stride > highest, "mask strides must fall, and leave room for later axes");
    if (axis.size - 1 > (kMostPlaces - highest) / axis.mask_stride) {
      throw std::overflow_error("the block spans too many of a mask's indices");
    }
    highest += (axis.size - 1) * axis.mask_stride;
  }
  return highest;
}

PoolJob pool_job(const Input& x, const std::optional<Input>& where, const Rule& rule,
                 const std::vector<Cut>& cuts, Index corner, bool highest, const Output& values,
                 const std::optional<Output>& mask) {
  PoolJob job{
      elements_of(x, where, rule), axes_of(x, cuts), {}, highest, corner, nullptr, nullptr, 0};
  for (const Cut& cut : cuts) {
    job.pooled.push_back(std::get<0>(cut) + (is_by_plane(cuts) ? 0 : 1));
  }
  const Index last_place = check_places(job);
  const Index count = count_windows(job.axes);
  require(size_of(values) == count && values.itemsize() == x.itemsize(),
          "the values must be one element for each window");
  require(fits(mask, count), "the mask must be 4 or 8 bytes for each window");
  job.values = bytes_of(values);
  if (mask) {
    job.mask = bytes_of(*mask);
    job.mask_itemsize = static_cast<Index>(mask->itemsize());
    const Index largest = job.mask_itemsize == 4 ? std::numeric_limits<std::int32_t>::max()
                                                 : std::numeric_limits<Index>::max();
    require(corner >= 0 && corner <= largest - last_place, "the mask cannot hold these indices");
  }
  return job;
}

void pool_windows(const Input& x, const std::optional<Input>& where, const Rule& rule,
                  const std::vector<Cut>& cuts, Index corner, bool highest, const Output& values,
                  const std::optional<Output>& mask) {
  const nb::gil_scoped_release unlocked;
  pool(pool_job(x, where, rule, cuts, corner, highest, values, mask));
}

void mode_windows(const Input& x, const std::optional<Input>& where, const Rule& rule,
                  const std::vector<Cut>& cuts, Index corner, const Output& values,
                  const std::optional<Output>& mask) {
  require(!is_by_plane(cuts), "a mode needs the same windows for all planes");
  const nb::gil_scoped_release unlocked;
  const PoolJob job = pool_job(x, where, rule, cuts, corner, true, values, mask);
  check_shares(job.axes);
  mode(job);
}

void sum_windows(const Input& x, const std::optional<Input>& where, const Rule& rule,
                 const std::vector<Cut>& cuts, bool mean, bool single, bool as_floats, Index fill,
                 bool avoid_fill, const Output& values, const std::optional<Output>& empty) {
  require(!is_by_plane(cuts), "a sum needs the same windows for all planes");
  const nb::gil_scoped_release unlocked;
  const SumJob job{elements_of(x, where, rule),
                   axes_of(x, cuts),
                   mean,
                   single,
                   as_floats,
                   bytes_of(values),
                   fill,
                   avoid_fill,
                   empty ? bytes_of(*empty) : nullptr};
  const bool is_float = job.in.infinity != 0;
  require(is_float ? x.itemsize() >= 4 : x.itemsize() <= 4, "these elements cannot be summed");
  const Index count = count_windows(job.axes);
  require(size_of(values) == count && values.itemsize() == (mean || is_float ? x.itemsize() : 8),
          "the values must be one result for each window");
  require(!empty || (size_of(*empty) == count && empty->itemsize() == 1),
          "the empty windows must have a byte each");
  sum(job);
}

Elements labels_of(const Input& x) { return elements_of(x, {}, {false, 0, false, {}, 0}); }

std::pair<std::vector<Index>, std::vector<Index>> labels_and_counts(const Input& x) {
  const nb::gil_scoped_release unlocked;
  auto [labels, counts] = count_labels(labels_of(x));
  return {std::move(labels), std::move(counts)};
}

void replace_labels(const Input& x, const Input& old_labels, const Input& new_labels,
                    const Output& out) {
  const auto itemsize = static_cast<Index>(out.itemsize());
  require(old_labels.size() == new_labels.size() && old_labels.itemsize() == x.itemsize(),
          "the old labels must be like the elements, and each needs a new one");
  require(out.size() == x.size() && out.itemsize() == new_labels.itemsize() && is_width(itemsize),
          "the result must have a new label for each element");
  const nb::gil_scoped_release unlocked;
  relabel({labels_of(x), size_of(old_labels), bytes_of(old_labels), bytes_of(new_labels), itemsize,
           bytes_of(out)});
}

void extremes(const Input& x, const std::optional<Input>& where, const Rule& rule,
              const std::array<std::tuple<Output, std::optional<Output>>, 2>& sides) {
  require(x.ndim() == 3, "the block must be [outer, length, inner]");
  RankJob job{elements_of(x, where, rule), length_of(x, 0), length_of(x, 1), length_of(x, 2), {}};
  if (job.length > kMostPlaces) {
    throw std::overflow_error("the series are too long");
  }
  for (const int side : {0, 1}) {
    const auto& [values, mask] = sides[side];
    const Index k = size_of(values) / (job.outer * job.inner);
    require(k <= job.length && size_of(values) == job.outer * job.inner * k &&
                values.itemsize() == x.itemsize(),
            "a side must be [outer, inner, k], with k at most the length");
    require(fits(mask, size_of(values)),
            "a side must be given 4 or 8 bytes of mask for each value");
    job.sides[side] = {k, bytes_of(values), mask ? bytes_of(*mask) : nullptr,
                       mask ? static_cast<Index>(mask->itemsize()) : 0};
  }
  const nb::gil_scoped_release unlocked;
  rank(job);
}

bool write_shortlists(const Input& x, const std::optional<Input>& where, const Rule& rule,
                      const std::array<Index, 2>& k, Index stride, const Output& out) {
  require(x.ndim() == 2 && out.ndim() == 2 && out.shape(0) == x.shape(0) && x.itemsize() == 4 &&
              out.itemsize() == 4,
          "the series and their shortlists must be as many rows of 4-byte elements");
  const ShortlistJob job{elements_of(x, where, rule), length_of(x, 1), k, stride,
                         length_of(out, 1),           bytes_of(out)};
  require(stride > 0 && std::min(k[0], k[1]) >= 0 && std::max(k[0], k[1]) <= job.room,
          "the stride must be positive, and each k must fit a shortlist");
  const nb::gil_scoped_release unlocked;
  return !where && !job.in.has_missing && job.length <= kMostPlaces && shortlist(job);
}

bool has_avx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2");
#else
  return false;
#endif
}

}  // namespace
}  // namespace fracpool

// The extra step expands the name, which the build sets, before NB_MODULE pastes it.
#define FRACPOOL_DEFINE(name, variable) NB_MODULE(name, variable)

FRACPOOL_DEFINE(FRACPOOL_MODULE, module) {
  using nanobind::arg;
  // No conversions: a result written to a converted copy would be lost.
  module.def("pool_windows", &fracpool::pool_windows, arg().noconvert(), arg().noconvert().none(),
             arg(), arg(), arg(), arg(), arg().noconvert(), arg().noconvert().none());
  module.def("mode_windows", &fracpool::mode_windows, arg().noconvert(), arg().noconvert().none(),
             arg(), arg(), arg(), arg().noconvert(), arg().noconvert().none());
  module.def("sum_windows", &fracpool::sum_windows, arg().noconvert(), arg().noconvert().none(),
             arg(), arg(), arg(), arg(), arg(), arg(), arg(), arg().noconvert(),
             arg().noconvert().none());
  module.def("count_labels", &fracpool::labels_and_counts, arg().noconvert());
  module.def("relabel", &fracpool::replace_labels, arg().noconvert(), arg(), arg(),
             arg().noconvert());
  module.def("extremes", &fracpool::extremes, arg().noconvert(), arg().noconvert().none(), arg(),
             arg().noconvert());
  module.def("shortlist", &fracpool::write_shortlists, arg().noconvert(), arg().noconvert().none(),
             arg(), arg(), arg(), arg().noconvert());
  module.def("has_avx2", &fracpool::has_avx2);
}
