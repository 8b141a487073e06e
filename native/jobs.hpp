// What the kernels are asked to do. module.cpp has checked every size and bound in here.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace fracpool {

using Index = std::int64_t;

// Contiguous elements at any alignment, and how to read their bits.
struct Elements {
  const std::uint8_t* data;
  const std::uint8_t* where;  // Null, or a byte for each element: not 0 if it is missing.
  Index count;
  Index itemsize;
  bool is_unsigned;
  Index infinity;  // The bits of a float type's infinity, or 0 for integers.
  bool omit_nan;
  bool has_missing;
  Index missing;  // Bits, as is `fill`.
  Index fill;
};

// A sum of products of shares, which a mode must compare exactly.
#ifdef __SIZEOF_INT128__
using Votes = __int128;
#else
using Votes = Index;
#endif

// What each element of a window counts for. Only its first and last can differ from the rest.
template <class Number>
struct Weights {
  const Number* first = nullptr;  // For each window, as is `last`. Null if all elements count 1.
  const Number* last = nullptr;
  Number whole = 1;  // The weight of an element that is not shared.

  Number of(Index window, bool is_first, bool is_last) const {
    if (first == nullptr) {
      return 1;
    }
    if (is_first) {
      return first[window];
    }
    return is_last ? last[window] : whole;
  }
};

struct Axis {
  Index size;
  Index count;          // Of windows.
  const Index* starts;  // Null if each element is its own window.
  const Index* ends;
  Index plane_step;   // From one plane's windows to the next's, or 0 if the planes share them.
  Index mask_stride;  // 0 for an axis that is not pooled.
  Weights<double> weights{};  // For a mean or a sum.
  Weights<Index> shares{};    // The same as integers, for a mode.

  Index start(Index window) const { return starts != nullptr ? starts[window] : window; }
  Index end(Index window) const { return starts != nullptr ? ends[window] : window + 1; }
  bool splits_elements() const { return weights.first != nullptr || shares.first != nullptr; }
};

struct PoolJob {
  Elements in;
  // In memory order. The first counts the planes, and a later one has windows.
  std::vector<Axis> axes;
  std::vector<Index> pooled;  // The axes that have a mask stride, from the largest down.
  bool highest;
  Index corner;  // The first element's index in a mask.
  std::uint8_t* values;
  std::uint8_t* mask;  // May be null.
  Index mask_itemsize;
};

struct SumJob {
  Elements in;             // Integers of up to 32 bits, float32 or float64.
  std::vector<Axis> axes;  // As in a PoolJob, with the same windows for all planes.
  bool mean;
  bool single;     // Whether float32 sums are precise enough. Only for means of 8 or 16 bits.
  bool as_floats;  // Whether a sum of integers is float64, or else int64. Others keep their type.
  std::uint8_t* values;
  Index fill;           // The bits of a result whose window has no element.
  bool avoid_fill;      // Whether other results must differ from that.
  std::uint8_t* empty;  // Null, or a byte for each result: 1 if its window has no element.
};

struct LabelCounts {
  std::vector<Index> labels;  // Bits.
  std::vector<Index> counts;
};

struct RelabelJob {
  Elements in;
  Index table_size;
  const std::uint8_t* old_labels;  // As wide as the elements. Any other label becomes 0.
  const std::uint8_t* new_labels;
  Index new_itemsize;
  std::uint8_t* out;
};

struct Side {
  Index k;
  std::uint8_t* values;  // [outer, inner, k], as is `mask`.
  std::uint8_t* mask;    // May be null.
  Index mask_itemsize;
};

struct RankJob {
  Elements in;  // [outer, length, inner]
  Index outer;
  Index length;
  Index inner;
  std::array<Side, 2> sides;  // The highest, then the lowest.
};

struct ShortlistJob {
  Elements in;  // [series, length], of 4 bytes, with nothing missing.
  Index length;
  std::array<Index, 2> k;  // For the highest, then the lowest.
  Index stride;            // One element in so many is sampled.
  Index room;
  std::uint8_t* out;  // [series, room]
};

void pool(const PoolJob& job);
void rank(const RankJob& job);
// False if it made none, as for a series with NaN or -0.0.
bool shortlist(const ShortlistJob& job);
void sum(const SumJob& job);
// These three compare elements by their bits alone.
void mode(const PoolJob& job);
LabelCounts count_labels(const Elements& in);
void relabel(const RelabelJob& job);

}  // namespace fracpool
