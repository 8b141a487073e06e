// The commonest element of each window. A tie goes to the one with the lowest index in a mask.
// Where windows split elements, each votes with its share. Shares are integers, so ties are exact.
//
// Labels change only along borders. So whole rows are compared first, and votes are counted only
// in windows that have a change: in small ones by comparing all pairs of elements, a vector of
// windows at a time, and in large ones with a tally. Halving has a loop of its own.
#include <functional>
#include <memory>
#include <utility>

#include "rows.hpp"
#include "tally.hpp"

namespace fracpool {
namespace {

constexpr Index kMostCompared = 64;  // Elements in a window.
constexpr Index kBatch = 64;         // Windows.

// An element of a window: its row, its column, and what both add to an index in a mask.
struct Tap {
  Index row;
  Index column;
  Index place;
};

// The elements of a window of `width` columns, in the order in which they win ties.
void list_taps(const std::vector<Row>& rows, Index width, Index stride, std::vector<Tap>& taps) {
  taps.clear();
  for (Index row = 0; row < static_cast<Index>(rows.size()); ++row) {
    for (Index column = 0; column < width; ++column) {
      taps.push_back({row, column, rows[row].place + column * stride});
    }
  }
  std::sort(taps.begin(), taps.end(), [](const Tap& a, const Tap& b) { return a.place < b.place; });
}

// A vector of every second element from `first` on. It reads nothing after the last of them.
template <class Bits, std::size_t... Lane>
Vector<Bits> every_second(const std::uint8_t* first, std::index_sequence<Lane...> /*lanes*/) {
  constexpr std::size_t kHalf = kLanes<Bits> / 2;
  const auto near = load<Vector<Bits>>(first);
  const auto far = load<Vector<Bits>>(first + kVectorBytes - kSize<Bits>);
#ifdef __clang__
  return __builtin_shufflevector(near, far, (2 * Lane + Lane / kHalf)...);
#else
  return __builtin_shuffle(near, far, Vector<Bits>{(2 * Lane + Lane / kHalf)...});
#endif
}

// Windows of two columns and `Height` rows, with one channel and no mask: a lane for each window.
template <class Bits, Index Height>
class Halves {
 public:
  Halves(const PoolJob& job, RowWalk& walk) : job_(job), walk_(walk) {}

  void run() {
    const Index count = walk_.across().count;
    std::vector<Tap> taps;
    std::uint8_t* out = job_.values;
    walk_.each([&](const std::vector<Row>& rows) {
      if (taps.empty()) {
        list_taps(rows, 2, walk_.across().mask_stride, taps);
      }
      std::array<const std::uint8_t*, kTaps> firsts{};
      for (Index tap = 0; tap < kTaps; ++tap) {
        firsts[tap] = job_.in.data + (rows[taps[tap].row].at + taps[tap].column) * kSize<Bits>;
      }
      pool_row(firsts, count, out);
      out += count * kSize<Bits>;
    });
  }

 private:
  using Labels = Vector<Bits>;
  static constexpr Index kTaps = 2 * Height;
  static constexpr Index kStep = kLanes<Bits>;

  void pool_row(const std::array<const std::uint8_t*, kTaps> firsts, Index count,
                std::uint8_t* out) const {
    const Labels missing = splat(static_cast<Bits>(job_.in.missing));
    const Labels has_missing = splat<Bits>(job_.in.has_missing ? -1 : 0);
    for (Index next = 0; next < count; next += kStep) {
      const Index window = std::min(next, count - kStep);
      std::array<Labels, kTaps> labels;
      Labels differences{};
#pragma GCC unroll 8
      for (Index tap = 0; tap < kTaps; ++tap) {
        const std::uint8_t* first = firsts[tap] + 2 * window * kSize<Bits>;
        prefetch_rows(first, 2 * count * kSize<Bits>);
        labels[tap] = every_second<Bits>(first, std::make_index_sequence<kStep>{});
        differences |= labels[tap] ^ labels[0];
      }
      Labels best = labels[0];
      if (any(differences != 0)) {
        Labels most{};
#pragma GCC unroll 8
        for (Index tap = 0; tap < kTaps; ++tap) {
          Labels votes = splat<Bits>(1);
#pragma GCC unroll 8
          for (Index later = tap + 1; later < kTaps; ++later) {
            votes -= labels[later] == labels[tap];
          }
          votes &= ~((labels[tap] == missing) & has_missing);
          best = votes > most ? labels[tap] : best;
          most = larger(most, votes);
        }
      }
      store(out + window * kSize<Bits>, best);
    }
  }

  const PoolJob& job_;
  RowWalk& walk_;
};

// Windows of any shape. If `Shared`, some axis has shares.
template <class Bits, bool Shared>
class Modes {
 public:
  Modes(const PoolJob& job, RowWalk& walk)
      : job_(job),
        walk_(walk),
        across_(walk.across()),
        channels_(walk.channels()),
        channel_places_(walk.channel_places()) {
    for (Index window = 0; window < across_.count; ++window) {
      widest_ = std::max(widest_, across_.ends[window] - across_.starts[window]);
    }
  }

  void run() {
    walk_.each([&](const std::vector<Row>& rows) {
      write_first_elements(rows);
      find_mixed_windows(rows);
      if (!mixed_.empty()) {
        const bool is_small = static_cast<Index>(rows.size()) * widest_ <= kMostCompared;
        is_small&& votes_fit_a_lane(rows) ? vote_by_comparing(rows) : vote_by_tally(rows);
      }
      written_ += walk_.pooled_length();
    });
  }

 private:
  using Lane = Wide<Bits>;
  using Lanes = Vector<Lane>;
  using Counts = Tally<Bits, std::conditional_t<Shared, Votes, Index>>;

  // One channel of a window along the row.
  struct Cell {
    Index window;
    Index channel;
  };

  Bits label_at(Index at) const { return load<Bits>(job_.in.data + at * kSize<Bits>); }

  bool is_missing(Bits label) const {
    return job_.in.has_missing && label == static_cast<Bits>(job_.in.missing);
  }

  // `place` is what the winner's row and column within the window add, or -1 if there is none.
  void write_place(Cell cell, Index place) const {
    if (place >= 0) {
      place += job_.corner + across_.starts[cell.window] * across_.mask_stride +
               channel_places_[cell.channel];
    }
    std::uint8_t* const to =
        job_.mask + (written_ + cell.window * channels_ + cell.channel) * job_.mask_itemsize;
    job_.mask_itemsize == 4 ? store(to, static_cast<std::int32_t>(place)) : store(to, place);
  }

  void write(Cell cell, Bits label, Index place) const {
    const Index result = written_ + cell.window * channels_ + cell.channel;
    store(job_.values + result * kSize<Bits>, place < 0 ? static_cast<Bits>(job_.in.fill) : label);
    if (job_.mask != nullptr) {
      write_place(cell, place);
    }
  }

  // These are the modes of all windows that have no change.
  void write_first_elements(const std::vector<Row>& rows) const {
    // Copies, since the compiler must assume that the stores below could change any member.
    const std::uint8_t* const row = job_.in.data + rows[0].at * kSize<Bits>;
    std::uint8_t* const out = job_.values + written_ * kSize<Bits>;
    const Index* const starts = across_.starts;
    const Index count = across_.count;
    const Index pixel = channels_ * kSize<Bits>;
    if (channels_ == 1) {
#pragma GCC unroll 4
      for (Index window = 0; window < count; ++window) {
        store(out + window * kSize<Bits>, load<Bits>(row + starts[window] * kSize<Bits>));
      }
    } else {
      for (Index window = 0; window < count; ++window) {
        std::memcpy(out + window * pixel, row + starts[window] * pixel, pixel);
      }
    }
    for (Index window = 0; job_.mask != nullptr && window < count; ++window) {
      for (Index channel = 0; channel < channels_; ++channel) {
        const Bits label = label_at(rows[0].at + starts[window] * channels_ + channel);
        write_place({window, channel}, is_missing(label) ? -1 : rows[0].place);
      }
    }
  }

  // For each element of a row: whether some row there is marked as missing, or differs from the
  // first row's pixel before it. The first pixel, which has none before it, is compared with
  // itself.
  void mark_changes(const std::vector<Row>& rows) {
    const Index length = across_.size * channels_;
    changes_.assign(length + kLanes<Bits>, 0);
    for (const Row& row : rows) {
      mark_differences(row.at, rows[0].at, 0, channels_);
      mark_differences(row.at, rows[0].at - channels_, channels_, length);
      for (Index at = 0; job_.in.where != nullptr && at < length; ++at) {
        changes_[at] = job_.in.where[row.at + at] != 0 ? 1 : changes_[at];
      }
    }
  }

  void mark_differences(Index row, Index other, Index at, Index end) {
    const std::uint8_t* const data = job_.in.data;
    Bits* const changes = changes_.data();
    for (; at + kLanes<Bits> <= end; at += kLanes<Bits>) {
      prefetch(data + (row + at) * kSize<Bits>, kAhead);
      const auto differences = load<Vector<Bits>>(data + (row + at) * kSize<Bits>) ^
                               load<Vector<Bits>>(data + (other + at) * kSize<Bits>);
      store(changes + at, load<Vector<Bits>>(changes + at) | differences);
    }
    for (; at < end; ++at) {
      changes[at] = label_at(row + at) != label_at(other + at) ? 1 : changes[at];
    }
  }

  // List the cells of each window that has a change, and of a few beside those.
  void find_mixed_windows(const std::vector<Row>& rows) {
    mark_changes(rows);
    mixed_.clear();
    const Index* const ends = across_.ends;
    Index window = 0;
    for (Index at = 0; at < across_.size * channels_; at += kLanes<Bits>) {
      const auto changed = load<Vector<Bits>>(&changes_[at]) != 0;
      if (!any(changed)) {
        continue;
      }
      const Index first = at + first_lane<Bits>(changed);
      Index last = at + kLanes<Bits> - 1;
      while (changes_[last] == 0) {
        --last;
      }
      if (window < across_.count && ends[window] * channels_ <= first) {
        window = std::upper_bound(ends + window, ends + across_.count, first / channels_) - ends;
      }
      for (; window < across_.count && across_.starts[window] * channels_ <= last; ++window) {
        for (Index channel = 0; channel < channels_; ++channel) {
          Cell& cell = mixed_.emplace_back();
          cell.window = window;
          cell.channel = channel;
        }
      }
    }
  }

  bool votes_fit_a_lane(const std::vector<Row>& rows) const {
    Votes column = 0;
    for (const Row& row : rows) {
      column += row.share;
    }
    return column * widest_ * across_.shares.whole <= kHighest<Lane>;
  }

  void vote_by_comparing(const std::vector<Row>& rows) {
    list_taps(rows, widest_, across_.mask_stride, taps_);
    ballots_.resize(taps_.size());
    const auto total = static_cast<Index>(mixed_.size());
    for (Index first = 0; first < total; first += kBatch) {
      const Index count = std::min(kBatch, total - first);
      gather(rows, &mixed_[first], count);
      for (Index at = 0; at < count; at += kLanes<Lane>) {
        const auto [labels, places] = count_votes(at);
        for (Index lane = 0; lane < std::min(kLanes<Lane>, count - at); ++lane) {
          write(mixed_[first + at + lane], static_cast<Bits>(labels[lane]), places[lane]);
        }
      }
    }
  }

  // Fill in each tap's ballots. A window that is too narrow for a tap casts no vote with it.
  void gather(const std::vector<Row>& rows, const Cell* cells, Index count) {
    std::array<Index, kBatch> firsts;
    std::array<Index, kBatch> lasts;
    std::array<Lane, kBatch> widths{};
    std::array<Lane, kBatch> heads{};  // The shares of a window's first column, and of its last.
    std::array<Lane, kBatch> tails{};
    for (Index i = 0; i < count; ++i) {
      const auto [window, channel] = cells[i];
      firsts[i] = across_.starts[window] * channels_ + channel;
      lasts[i] = (across_.ends[window] - 1) * channels_ + channel;
      widths[i] = static_cast<Lane>(across_.ends[window] - across_.starts[window]);
      if constexpr (Shared) {
        heads[i] = static_cast<Lane>(across_.shares.of(window, true, false));
        tails[i] = static_cast<Lane>(across_.shares.of(window, false, true));
      }
    }
    const Elements in = job_.in;
    const Lanes missing = splat<Lane>(static_cast<Bits>(in.missing));
    const Lanes has_missing = splat<Lane>(in.has_missing ? -1 : 0);
    for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
      Ballots& ballots = ballots_[tap];
      const Index row = rows[taps_[tap].row].at;
      const auto column = static_cast<Lane>(taps_[tap].column);
      const auto source = [&, shift = column * channels_](Index i) {
        return row + std::min(firsts[i] + shift, lasts[i]);
      };
      for (Index i = 0; i < count; ++i) {
        ballots.labels[i] = load<Bits>(in.data + source(i) * kSize<Bits>);
      }
      for (Index i = 0; i < count; i += kLanes<Lane>) {
        const Lanes absent = (load<Lanes>(&ballots.labels[i]) == missing) & has_missing;
        store(&ballots.counts[i], (load<Lanes>(&widths[i]) > column) & ~absent & 1);
      }
      for (Index i = 0; Shared && i < count; i += kLanes<Lane>) {
        const auto whole = static_cast<Lane>(across_.shares.whole);
        const Lanes later = load<Lanes>(&widths[i]) == column + 1 ? load<Lanes>(&tails[i]) : whole;
        const Lanes shares = column == 0 ? load<Lanes>(&heads[i]) : later;
        const auto of_row = static_cast<Lane>(rows[taps_[tap].row].share);
        store(&ballots.counts[i], load<Lanes>(&ballots.counts[i]) * shares * of_row);
      }
      for (Index i = 0; in.where != nullptr && i < count; ++i) {
        ballots.counts[i] = in.where[source(i)] != 0 ? 0 : ballots.counts[i];
      }
    }
  }

  // The winners of a vector of cells, and their places. A label's first tap counts all later ones.
  std::pair<Lanes, Lanes> count_votes(Index at) const {
    Lanes most{};
    Lanes winners{};
    Lanes places = splat<Lane>(-1);
    for (std::size_t tap = 0; tap < taps_.size(); ++tap) {
      const auto own = load<Lanes>(&ballots_[tap].labels[at]);
      const auto count = load<Lanes>(&ballots_[tap].counts[at]);
      Lanes votes = count;
      for (std::size_t later = tap + 1; later < taps_.size(); ++later) {
        const Ballots& other = ballots_[later];
        votes += (load<Lanes>(&other.labels[at]) == own) & load<Lanes>(&other.counts[at]);
      }
      votes &= count != 0;
      winners = votes > most ? own : winners;
      places = votes > most ? splat(static_cast<Lane>(taps_[tap].place)) : places;
      most = larger(most, votes);
    }
    return {winners, places};
  }

  void vote_by_tally(const std::vector<Row>& rows) {
    if (!tally_) {
      tally_ = std::make_unique<Counts>();
    }
    for (const Cell cell : mixed_) {
      tally_->clear();
      for (const Row& row : rows) {
        add_to_tally(row, cell);
      }
      typename Counts::Entry best{0, 0, -1};
      for (const auto& entry : tally_->entries()) {
        const bool wins =
            entry.count != best.count ? entry.count > best.count : entry.place < best.place;
        if (wins && !is_missing(entry.label)) {
          best = entry;
        }
      }
      write(cell, best.label, best.place);
    }
  }

  void add_to_tally(const Row row, const Cell cell) {
    const std::uint8_t* const data = job_.in.data;
    const std::uint8_t* const where = job_.in.where;
    const Index step = channels_;
    const Index stride = across_.mask_stride;
    const Index end = row.at + across_.ends[cell.window] * step;
    Index at = row.at + across_.starts[cell.window] * step + cell.channel;
    const auto label = [&] { return load<Bits>(data + at * kSize<Bits>); };
    const auto is_marked = [&] { return where != nullptr && where[at] != 0; };
    for (Index place = row.place; at < end;) {
      const Bits first = label();
      const bool is_first = place == row.place;
      const bool marked = is_marked();
      Index run = 1;
      for (at += step; at < end && label() == first && is_marked() == marked; at += step) {
        ++run;
      }
      if (!marked) {
        auto& entry = (*tally_)[first];
        if constexpr (Shared) {
          entry.count += row.share * share_of_run(cell.window, run, is_first, at >= end);
        } else {
          entry.count += run;
        }
        entry.place = std::min(entry.place, place);
      }
      place += run * stride;
    }
  }

  // The sum of the shares of `run` columns in a row, which may be a window's first or its last.
  Votes share_of_run(Index window, Index run, bool has_first, bool has_last) const {
    const Weights<Index>& shares = across_.shares;
    const Votes head = shares.of(window, has_first, has_last && run == 1);
    if (run == 1) {
      return head;
    }
    return head + Votes{shares.whole} * (run - 2) + shares.of(window, false, has_last);
  }

  // What one tap holds in each cell of a batch, and how many votes that counts for.
  struct Ballots {
    std::array<Lane, kBatch> labels;
    std::array<Lane, kBatch> counts;
  };

  const PoolJob& job_;
  RowWalk& walk_;
  Axis across_;
  Index channels_;
  std::vector<Index> channel_places_;
  Index widest_ = 0;
  std::vector<Bits> changes_;
  std::vector<Cell> mixed_;
  std::vector<Tap> taps_;
  std::vector<Ballots> ballots_;
  std::unique_ptr<Counts> tally_;  // Made when a window first needs it.
  Index written_ = 0;
};

template <class Bits>
void mode_of(const PoolJob& job) {
  RowWalk walk(job.axes);
  const bool is_plain = job.mask == nullptr && job.in.where == nullptr && walk.channels() == 1;
  const bool halves = is_plain && walk.across().count >= kLanes<Bits> && walk.has_pairs();
  if (std::any_of(job.axes.begin(), job.axes.end(), std::mem_fn(&Axis::splits_elements))) {
    Modes<Bits, true>(job, walk).run();
  } else if (halves && walk.even_height() == 2) {
    Halves<Bits, 2>(job, walk).run();
  } else if (halves && walk.even_height() == 4) {
    Halves<Bits, 4>(job, walk).run();
  } else {
    Modes<Bits, false>(job, walk).run();
  }
}

}  // namespace

void mode(const PoolJob& job) {
  for_width(job.in.itemsize, [&](auto bits) { mode_of<decltype(bits)>(job); });
}

}  // namespace fracpool
