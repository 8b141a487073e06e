// A block as rows. A row is the last axis that has windows, with the channels that follow it.
#pragma once

#include "jobs.hpp"

namespace fracpool {

// A row of the input, as one row of results reads it.
struct Row {
  Index at;       // Its first element in the block.
  Index place;    // That element's index in a mask, counted from the block's corner.
  double weight;  // The product of its weights on the earlier axes.
  Votes share;    // That of its shares.
};

// For blocks whose planes all have the same windows.
class RowWalk {
 public:
  explicit RowWalk(const std::vector<Axis>& axes)
      : axes_(axes), across_(static_cast<Index>(axes.size()) - 1), strides_(axes.size(), 1) {
    while (axes[across_].starts == nullptr) {
      --across_;
    }
    for (Index axis = static_cast<Index>(axes.size()) - 1; axis > 0; --axis) {
      strides_[axis - 1] = strides_[axis] * axes[axis].size;
    }
    rows_.resize(across_ + 1);
    rows_[0] = {{0, 0, 1, 1}};
  }

  const Axis& across() const { return axes_[across_]; }
  Index channels() const { return strides_[across_]; }
  Index pooled_length() const { return across().count * channels(); }

  // The number of rows in a window if all have as many, or else 0.
  Index even_height() const {
    Index height = 1;
    for (Index axis = 0; axis < across_; ++axis) {
      height *= even_width(axes_[axis]);
    }
    return height;
  }

  // Whether the windows along a row are pairs that follow one another.
  bool has_pairs() const {
    const Axis& axis = across();
    for (Index window = 0; window < axis.count; ++window) {
      if (axis.starts[window] != 2 * window || axis.ends[window] != 2 * window + 2) {
        return false;
      }
    }
    return true;
  }

  // What each channel adds to an index in a mask: a pooled axis that only copies is among them.
  std::vector<Index> channel_places() const {
    std::vector<Index> places(channels());
    for (Index axis = across_ + 1; axis < static_cast<Index>(axes_.size()); ++axis) {
      for (Index channel = 0; axes_[axis].mask_stride != 0 && channel < channels(); ++channel) {
        places[channel] += channel / strides_[axis] % axes_[axis].size * axes_[axis].mask_stride;
      }
    }
    return places;
  }

  // Call `visit(rows)` for each row of results in turn, with the rows that its windows cover.
  template <class Visit>
  void each(Visit visit, Index axis = 0) {
    const Axis& own = axes_[axis];
    std::vector<Row>& rows = rows_[axis + 1];
    for (Index window = 0; window < own.count; ++window) {
      const Index start = own.start(window);
      const Index end = own.end(window);
      rows.resize(rows_[axis].size() * (end - start));
      Row* row = rows.data();
      for (const Row& outer : rows_[axis]) {
        for (Index i = start; i < end; ++i, ++row) {
          row->at = outer.at + i * strides_[axis];
          row->place = outer.place + i * own.mask_stride;
          row->weight = outer.weight * own.weights.of(window, i == start, i + 1 == end);
          row->share = outer.share * own.shares.of(window, i == start, i + 1 == end);
        }
      }
      if (axis + 1 == across_) {
        visit(rows);
      } else {
        each<Visit>(visit, axis + 1);
      }
    }
  }

 private:
  static Index even_width(const Axis& axis) {
    const Index width = axis.end(0) - axis.start(0);
    for (Index window = 1; axis.starts != nullptr && window < axis.count; ++window) {
      if (axis.ends[window] - axis.starts[window] != width) {
        return 0;
      }
    }
    return width;
  }

  const std::vector<Axis>& axes_;
  Index across_;
  std::vector<Index> strides_;
  std::vector<std::vector<Row>> rows_;  // For each axis, those of the windows on the earlier ones.
};

}  // namespace fracpool
