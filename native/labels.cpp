// Counting and replacing labels. Labels come in long runs, which are passed a vector at a time.
#include "tally.hpp"

namespace fracpool {
namespace {

// Call `run(label, first, count)` for whole vectors of one label, and `single(label, at)` for the
// elements between those.
template <class Bits, class Run, class Single>
void each_label(const Elements in, Run run, Single single) {
  const auto label_at = [&](Index at) { return load<Bits>(in.data + at * kSize<Bits>); };
  const auto is_all = [&](Index at, Bits label) {
    prefetch(in.data + at * kSize<Bits>, kAhead);
    return at + kLanes<Bits> <= in.count &&
           !any(load<Vector<Bits>>(in.data + at * kSize<Bits>) != label);
  };
  for (Index at = 0; at < in.count;) {
    const Index first = at;
    const Bits label = label_at(first);
    while (is_all(at, label)) {
      at += kLanes<Bits>;
    }
    if (at > first) {
      run(label, first, at - first);
    }
    for (const Index end = std::min(at + kLanes<Bits>, in.count); at < end; ++at) {
      single(label_at(at), at);
    }
  }
}

template <class Bits>
LabelCounts count_labels_of(const Elements& in) {
  Tally<Bits> tally;
  each_label<Bits>(
      in, [&](Bits label, Index /*first*/, Index count) { tally[label].count += count; },
      [&](Bits label, Index /*at*/) { tally[label].count += 1; });
  LabelCounts found;
  for (const auto& entry : tally.entries()) {
    found.labels.push_back(entry.label);
    found.counts.push_back(entry.count);
  }
  return found;
}

// A label that is not among the old ones becomes 0.
template <class Bits>
void relabel_of(const Elements& in, const std::vector<Index>& old_labels,
                const std::vector<Index>& new_labels, std::uint8_t* out) {
  Tally<Bits> table;
  for (std::size_t number = 0; number < old_labels.size(); ++number) {
    table[static_cast<Bits>(old_labels[number])].count = new_labels[number];
  }
  const auto replaced = [&](Bits label) { return static_cast<Bits>(table[label].count); };
  each_label<Bits>(
      in,
      [&](Bits label, Index first, Index count) {
        const Vector<Bits> labels = splat(replaced(label));
        for (Index at = first; at < first + count; at += kLanes<Bits>) {
          store(out + at * kSize<Bits>, labels);
        }
      },
      [&](Bits label, Index at) { store(out + at * kSize<Bits>, replaced(label)); });
}

}  // namespace

LabelCounts count_labels(const Elements& in) {
  return for_width(in, [&](auto bits) { return count_labels_of<decltype(bits)>(in); });
}

void relabel(const Elements& in, const std::vector<Index>& old_labels,
             const std::vector<Index>& new_labels, std::uint8_t* out) {
  for_width(in, [&](auto bits) { relabel_of<decltype(bits)>(in, old_labels, new_labels, out); });
}

}  // namespace fracpool
