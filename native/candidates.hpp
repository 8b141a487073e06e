// Keys on their way to winning a window, and, if `Placed`, where each came from.
#pragma once

#include "lanes.hpp"

namespace fracpool {

// `V` is a vector of keys or a single one. What is absent has the highest place.
template <class V, bool Placed>
struct Best {
  V key;
  V place;

  // A tie goes to the lower place, so candidates may meet in any order.
  Best against(Best other) const {
    if constexpr (Placed) {
      const V earlier = smaller(place, other.place);
      const V unless_beaten = key == other.key ? earlier : place;
      return {larger(key, other.key), other.key > key ? other.place : unless_beaten};
    }
    return {larger(key, other.key), V{}};
  }
};

// A position in a `Buffer`.
template <class Key, bool Placed>
struct Cursor {
  Key* keys;
  Key* places;

  Cursor operator+(Index step) const { return {keys + step, Placed ? places + step : nullptr}; }

  template <class V = Vector<Key>>
  Best<V, Placed> get(Index at) const {
    return {load<V>(keys + at), Placed ? load<V>(places + at) : V{}};
  }

  template <class V>
  void put(Index at, Best<V, Placed> best) const {
    store(keys + at, best.key);
    if constexpr (Placed) {
      store(places + at, best.place);
    }
  }
};

// Rows that lie `pitch` apart.
template <class Key, bool Placed>
struct Batch {
  Cursor<Key, Placed> first;
  Index pitch;

  Cursor<Key, Placed> operator[](Index row) const { return first + row * pitch; }
};

// Loops work in whole vectors and run over the end of a row, so there is room for that.
template <class Key, bool Placed>
class Buffer {
 public:
  explicit Buffer(Index size) : keys_(size + 3 * kLanes<Key>), places_(Placed ? keys_.size() : 0) {}

  Cursor<Key, Placed> begin() { return {keys_.data(), places_.data()}; }

 private:
  std::vector<Key> keys_;
  std::vector<Key> places_;
};

}  // namespace fracpool
