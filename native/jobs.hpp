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

struct Axis {
  Index size;
  Index count;          // Of windows.
  const Index* starts;  // Null if each element is its own window.
  const Index* ends;
  Index plane_step;   // From one plane's windows to the next's, or 0 if the planes share them.
  Index mask_stride;  // 0 for an axis that is not pooled.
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

void pool(const PoolJob& job);
void rank(const RankJob& job);

}  // namespace fracpool
