// The instances that a series keeps, and their order.
#pragma once

#include "lanes.hpp"

namespace fracpool {

template <class Key>
struct Instance {
  Key key;
  Key index;

  bool operator<(const Instance& other) const {  // Better sorts first.
    return key != other.key ? key > other.key : index < other.index;
  }
};

// A few instances each count those that are better, which has no branches, unlike sorting.
template <class Key>
void put_in_order(std::vector<Instance<Key>>& kept) {
  using Keys = Vector<Key>;
  constexpr Index kStep = kLanes<Key>;
  constexpr Index kMostCounted = 32 * kStep;
  const auto count = static_cast<Index>(kept.size());
  if (count > kMostCounted) {
    return std::sort(kept.begin(), kept.end());
  }
  std::array<Key, kMostCounted + kStep> keys;
  std::array<Key, kMostCounted + kStep> indices;
  for (Index at = 0; at < count; ++at) {
    keys[at] = kept[at].key;
    indices[at] = kept[at].index;
  }
  store(keys.data() + count, splat(kLowest<Key>));
  store(indices.data() + count, Keys{});
  for (Index own = 0; own < count; ++own) {
    const Key key = keys[own];
    const Key index = indices[own];
    Keys better{};
    for (Index at = 0; at < count; at += kStep) {
      // An earlier instance need only be above `key - 1`. None that is kept has the lowest key.
      const Keys earlier = load<Keys>(indices.data() + at) < index;
      better -= load<Keys>(keys.data() + at) > key + earlier;
    }
    Key rank = 0;
    for (Index lane = 0; lane < kStep; ++lane) {
      rank += better[lane];
    }
    kept[rank] = {key, index};
  }
}

}  // namespace fracpool
