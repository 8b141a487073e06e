// Pool a row of candidates, [size, inner], along its first axis.
#pragma once

#include "shuffles.hpp"

namespace fracpool {

template <class Key, bool Placed>
class Across {
 public:
  using Row = Cursor<Key, Placed>;

  Across(Index count, Index inner) : count_(count), inner_(inner) {}

  // Take up these windows, which will serve about so many rows.
  void plan(const Index* starts, const Index* ends, Index rows) {
    starts_ = starts;
    ends_ = ends;
    Index widest = 0;
    Index reads = 0;
    for (Index window = 0; window < count_; ++window) {
      widest = std::max(widest, ends[window] - starts[window]);
      reads += ends[window] - starts[window];
    }
    const bool narrow = widest <= kMostTaps && inner_ < kLanes<Key> && rows >= kFewestRows;
    shuffled_ = narrow && shuffles_.plan(starts, ends, count_, inner_, widest);
    overlapping_ = reads > kMostOverlap * (ends[count_ - 1] - starts[0]);
  }

  void apply(Batch<Key, Placed> in, Batch<Key, Placed> out, Index rows) const {
    if (shuffled_) {
      return shuffles_.apply(in, out, rows);
    }
    for (Index row = 0; row < rows; ++row) {
      overlapping_ ? sweep_lanes(in[row], out[row]) : one_by_one(in[row], out[row]);
    }
  }

 private:
  static constexpr Index kMostTaps = 16;
  static constexpr Index kFewestRows = 4;  // That repay making the tables.
  static constexpr Index kMostOverlap = 4;

  // What a window's last vector writes too far, the next window writes over.
  void one_by_one(Row row, Row out) const {
    const Index inner = inner_;
    const Index* starts = starts_;
    const Index* ends = ends_;
    for (Index window = 0, count = count_; window < count; ++window) {
      const Index first = starts[window] * inner;
      const Index last = (ends[window] - 1) * inner;
      if (inner == 1 && last - first >= 2 * kLanes<Key>) {
        out.put(window, of_long_window(row + first, last - first + 1));
        continue;
      }
      for (Index lane = 0; lane < inner; lane += kLanes<Key>) {
        // Both ends before the loop, which spares windows of 1 and of 2 a branch between them.
        auto best = row.get(first + lane).against(row.get(last + lane));
        for (Index at = first + inner; at < last; at += inner) {
          best = best.against(row.get(at + lane));
        }
        out.put(window * inner + lane, best);
      }
    }
  }

  static Best<Key, Placed> of_long_window(Row row, Index width) {
    auto lanes = row.get(width - kLanes<Key>);
    for (Index at = 0; at < width - kLanes<Key>; at += kLanes<Key>) {
      lanes = lanes.against(row.get(at));
    }
    Best<Key, Placed> best{lanes.key[0], lanes.place[0]};
#pragma GCC unroll 8
    for (Index lane = 1; lane < kLanes<Key>; ++lane) {
      best = best.against({lanes.key[lane], lanes.place[lane]});
    }
    return best;
  }

  void sweep_lanes(Row row, Row out) const {
    if (inner_ < kLanes<Key>) {
      for (Index lane = 0; lane < inner_; ++lane) {
        sweep<Key>(row + lane, out + lane);
      }
      return;
    }
    for (Index lane = 0; lane < inner_; lane += kLanes<Key>) {
      const Index first = std::min(lane, inner_ - kLanes<Key>);
      sweep<Vector<Key>>(row + first, out + first);
    }
  }

  // Windows that all hold one pivot are a run back from it and a run on from it, so each element
  // is read twice however wide they are.
  template <class V>
  void sweep(Row row, Row out) const {
    const Index inner = inner_;
    const auto element = [&](Index at) { return row.template get<V>(at * inner); };
    for (Index first = 0, last = 0; first < count_; first = last) {
      const Index pivot = ends_[first] - 1;
      auto best = element(pivot);
      for (Index at = pivot + 1; last < count_ && starts_[last] <= pivot; ++last) {
        for (const Index end = ends_[last]; at < end; ++at) {
          best = best.against(element(at));
        }
        out.put(last * inner, best);
      }
      best = element(pivot);
      for (Index window = last - 1, at = pivot - 1; window >= first; --window) {
        for (const Index start = starts_[window]; at >= start; --at) {
          best = best.against(element(at));
        }
        out.put(window * inner, best.against(out.template get<V>(window * inner)));
      }
    }
  }

  Index count_;
  Index inner_;
  const Index* starts_ = nullptr;
  const Index* ends_ = nullptr;
  Shuffles<Key> shuffles_;
  bool shuffled_ = false;
  bool overlapping_ = false;
};

}  // namespace fracpool
