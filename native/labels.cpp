// Counting and replacing labels. Labels come in long runs, which are passed a vector at a time.
#include <numeric>

#include "tally.hpp"

namespace fracpool {
namespace {

constexpr Index kShortRun = 4;
constexpr Index kAfterShortRun = 256;  // How many elements are then taken singly.

// Where the run of equal labels that starts at `at` ends, or some place before that near the end.
template <class Bits>
Index end_of_run(const Elements& in, Index at) {
  const Vector<Bits> label = splat(load<Bits>(in.data + at * kSize<Bits>));
  for (at += 1; at + kLanes<Bits> <= in.count; at += kLanes<Bits>) {
    prefetch(in.data + at * kSize<Bits>, kAhead);
    const auto differs = load<Vector<Bits>>(in.data + at * kSize<Bits>) != label;
    if (any(differs)) {
      return at + first_lane<Bits>(differs);
    }
  }
  return at;
}

// Call `visit(label, first, count)` for runs of equal labels that together are all elements.
template <class Bits, class Visit>
void each_run(const Elements in, Visit visit) {
  const auto label_at = [&](Index at) { return load<Bits>(in.data + at * kSize<Bits>); };
  Index short_runs = 0;
  for (Index at = 0; at < in.count;) {
    const Index length = end_of_run<Bits>(in, at) - at;
    visit(label_at(at), at, length);
    at += length;
    short_runs = length < kShortRun ? short_runs + 1 : 0;
    if (short_runs > 1) {  // In noise, looking for the ends of runs costs more than it saves.
      const Index end = std::min(at + kAfterShortRun, in.count);
#pragma GCC unroll 4
      for (; at < end; ++at) {
        visit(label_at(at), at, std::integral_constant<Index, 1>{});
      }
    }
  }
}

template <class Bits>
using Unsigned = std::make_unsigned_t<Bits>;

// Labels of 8 or 16 bits are few enough to index a plain table, which is quicker than a tally.
template <class Bits>
constexpr bool kIsNarrow = sizeof(Bits) <= 2;

template <class Bits>
void count_runs(const Elements& in, Index* counts) {
  each_run<Bits>(
      in, [counts](Unsigned<Bits> label, Index /*at*/, auto count) { counts[label] += count; });
}

using Bytes = Vector<std::uint8_t>;
constexpr Index kBlockBytes = 254 * kVectorBytes;  // So that a lane's count fits in its byte.
constexpr std::size_t kMostCompared = 3 * kVectorBytes / 2;  // Beyond that, a table is quicker.

Index sum_of(Bytes lanes) {
  std::uint32_t sum = 0;
  for (Index lane = 0; lane < kVectorBytes; ++lane) {
    sum += lanes[lane];
  }
  return sum;
}

bool starts_with_short_runs(const std::uint8_t* block) {
  const auto changes = as<Bytes>(load<Bytes>(block) != load<Bytes>(block + 1)) & 1;
  return sum_of(changes) * kShortRun > kVectorBytes;
}

// Count a block by comparing all of it with each of a few labels. If it has any other label,
// nothing is counted, and this returns false.
bool count_by_comparing(const std::uint8_t* block, const std::vector<std::uint8_t>& labels,
                        Index* counts) {
  constexpr std::size_t kAtOnce = 4;
  std::array<Index, kMostCompared> found{};
  // The next block is fetched evenly during all passes over this one.
  const auto fetch_step = static_cast<Index>(kVectorBytes / (labels.size() / kAtOnce + 1)) + 1;
  Index fetched = kBlockBytes;
  for (std::size_t first = 0; first < labels.size(); first += kAtOnce) {
    std::array<Bytes, kAtOnce> wanted{};
    std::array<Bytes, kAtOnce> matches{};
    for (std::size_t i = 0; i < kAtOnce && first + i < labels.size(); ++i) {
      wanted[i] = splat(labels[first + i]);
    }
    for (Index at = 0; at < kBlockBytes; at += kVectorBytes, fetched += fetch_step) {
      prefetch(block, fetched);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < kAtOnce; ++i) {
        matches[i] -= as<Bytes>(load<Bytes>(block + at) == wanted[i]);
      }
    }
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kAtOnce; ++i) {
      found[first + i] = sum_of(matches[i]);
    }
  }
  if (std::accumulate(found.data(), found.data() + labels.size(), Index{0}) != kBlockBytes) {
    return false;
  }
  for (std::size_t i = 0; i < labels.size(); ++i) {
    counts[labels[i]] += found[i];
  }
  return true;
}

// Speckled masks, such as land cover, have short runs, but few labels.
void count_bytes(const Elements& in, Index* counts) {
  std::vector<std::uint8_t> met;
  for (Index at = 0; at < in.count; at += kBlockBytes) {
    Elements block = in;
    block.data += at;
    block.count = std::min(kBlockBytes, in.count - at);
    const bool may_compare = block.count == kBlockBytes && met.size() <= kMostCompared &&
                             starts_with_short_runs(block.data);
    if (may_compare && count_by_comparing(block.data, met, counts)) {
      continue;
    }
    count_runs<std::int8_t>(block, counts);
    if (may_compare) {
      met.clear();
      for (int label = 0; label <= kHighest<std::uint8_t>; ++label) {
        if (counts[label] > 0) {
          met.push_back(label);
        }
      }
    }
  }
}

template <class Bits>
LabelCounts count_labels_of(const Elements& in) {
  LabelCounts found;
  if constexpr (kIsNarrow<Bits>) {
    std::vector<Index> counts(Index{kHighest<Unsigned<Bits>>} + 1);
    sizeof(Bits) == 1 ? count_bytes(in, counts.data()) : count_runs<Bits>(in, counts.data());
    for (std::size_t label = 0; label < counts.size(); ++label) {
      if (counts[label] > 0) {
        found.labels.push_back(static_cast<Bits>(label));
        found.counts.push_back(counts[label]);
      }
    }
  } else {
    Tally<Bits> tally;
    each_run<Bits>(in, [&](Bits label, Index /*at*/, auto count) { tally[label].count += count; });
    for (const auto& entry : tally.entries()) {
      found.labels.push_back(entry.label);
      found.counts.push_back(entry.count);
    }
  }
  return found;
}

// `new_label(old)` refers to a table's entry, which is 0 until it is set.
template <class Old, class New, class Table>
void relabel_with(const RelabelJob& job, Table new_label) {
  for (Index at = 0; at < job.table_size; ++at) {
    new_label(load<Old>(job.old_labels + at * kSize<Old>)) =
        load<New>(job.new_labels + at * kSize<New>);
  }
  std::uint8_t* const out = job.out;
  const Index total = job.in.count;
  each_run<Old>(job.in, [new_label, out, total](Old label, Index at, auto count) {
    const auto replaced = static_cast<New>(new_label(label));
    if (count == 1) {
      return store(out + at * kSize<New>, replaced);
    }
    const Index end = at + count;
    // What a vector writes past the run, later runs write over.
    for (; at < end && at + kLanes<New> <= total; at += kLanes<New>) {
      store(out + at * kSize<New>, splat(replaced));
    }
    for (; at < end; ++at) {
      store(out + at * kSize<New>, replaced);
    }
  });
}

// From bytes to bytes, a vector at a time: a shuffle looks up each sixteenth of the table that is
// in use. Returns how many elements it has done, which may be none.
Index relabel_bytes([[maybe_unused]] const RelabelJob& job) {
  Index at = 0;
#ifdef __AVX2__
  constexpr std::size_t kMostParts = 4;
  std::array<std::uint8_t, 256> table{};
  std::vector<std::uint8_t> parts;
  for (Index entry = 0; entry < job.table_size; ++entry) {
    table[job.old_labels[entry]] = job.new_labels[entry];
    const std::uint8_t part = job.old_labels[entry] & 0xF0U;
    if (std::find(parts.begin(), parts.end(), part) == parts.end()) {
      parts.push_back(part);
    }
  }
  const Elements in = job.in;
  std::uint8_t* const out = job.out;
  for (; parts.size() <= kMostParts && at + kVectorBytes <= in.count; at += kVectorBytes) {
    prefetch(in.data + at, kAhead);
    const auto labels = load<Bytes>(in.data + at);
    Bytes replaced{};
    for (const std::uint8_t part : parts) {
      const __m256i entries = _mm256_broadcastsi128_si256(load<__m128i>(&table[part]));
      const auto found = as<Bytes>(_mm256_shuffle_epi8(entries, as<__m256i>(labels & 0x0F)));
      replaced = (labels & 0xF0) == part ? found : replaced;
    }
    store(out + at, replaced);
  }
#endif
  return at;
}

template <class Old, class New>
void relabel_as(RelabelJob job) {
  if constexpr (sizeof(Old) == 1 && sizeof(New) == 1) {
    const Index done = relabel_bytes(job);
    job.in.data += done;
    job.in.count -= done;
    job.out += done;
  }
  if constexpr (kIsNarrow<Old>) {
    std::vector<New> table(Index{kHighest<Unsigned<Old>>} + 1);
    New* const entries = table.data();
    relabel_with<Old, New>(job, [entries](Unsigned<Old> old) -> New& { return entries[old]; });
  } else {
    Tally<Old> tally;
    relabel_with<Old, New>(job, [&tally](Old old) -> Index& { return tally[old].count; });
  }
}

}  // namespace

LabelCounts count_labels(const Elements& in) {
  return for_width(in.itemsize, [&](auto bits) { return count_labels_of<decltype(bits)>(in); });
}

void relabel(const RelabelJob& job) {
  for_width(job.in.itemsize, [&](auto old_bits) {
    for_width(job.new_itemsize,
              [&](auto new_bits) { relabel_as<decltype(old_bits), decltype(new_bits)>(job); });
  });
}

}  // namespace fracpool
