// A number for each label that has been met: a table for narrow labels, a hash table for wide ones.
#pragma once

#include "lanes.hpp"

namespace fracpool {

template <class Bits, class Count = Index>
class Tally {
 public:
  struct Entry {
    Bits label;
    Count count;
    Index place;  // The lowest at which the label was met.
  };

  Tally() : slots_(std::size_t{1} << bits_, kFree) {}

  // In the order in which they were first met.
  const std::vector<Entry>& entries() const { return entries_; }

  // The label's entry, which is new if it had none.
  [[gnu::always_inline]] Entry& operator[](Bits label) {
    const std::size_t slot = slot_of(label);
    return slots_[slot] != kFree ? entries_[slots_[slot]] : add(label, slot);
  }

  // Latest first, so that each label is still found behind those that pushed it from its slot.
  void clear() {
    for (; !entries_.empty(); entries_.pop_back()) {
      slots_[slot_of(entries_.back().label)] = kFree;
    }
  }

 private:
  static constexpr bool kHashed = sizeof(Bits) > 2;
  static constexpr std::uint32_t kFree = kHighest<std::uint32_t>;
  static constexpr std::size_t kSlotsPerEntry = 8;  // Collisions cost a mispredicted branch.

  std::size_t slot_of(Bits label) const {
    std::size_t slot = static_cast<std::make_unsigned_t<Bits>>(label);
    if constexpr (kHashed) {
      constexpr std::uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
      slot = slot * kGoldenRatio >> (64U - bits_);
      while (slots_[slot] != kFree && entries_[slots_[slot]].label != label) {
        slot = (slot + 1) & (slots_.size() - 1);
      }
    }
    return slot;
  }

  Entry& add(Bits label, std::size_t slot) {
    slots_[slot] = static_cast<std::uint32_t>(entries_.size());
    Entry& entry = entries_.emplace_back();
    entry.label = label;
    entry.place = kHighest<Index>;
    if (kHashed && entries_.size() * kSlotsPerEntry > slots_.size()) {
      slots_.assign(std::size_t{1} << ++bits_, kFree);
      for (std::size_t number = 0; number < entries_.size(); ++number) {
        slots_[slot_of(entries_[number].label)] = static_cast<std::uint32_t>(number);
      }
    }
    return entry;
  }

  unsigned bits_ = kHashed ? 10 : 8 * sizeof(Bits);
  std::vector<std::uint32_t> slots_;  // Each holds the number of an entry.
  std::vector<Entry> entries_;
};

// Call `work(Bits{})` with the signed integer type of that many bytes.
template <class Work>
auto for_width(Index itemsize, Work work) {
  switch (itemsize) {
    case 1:
      return work(std::int8_t{});
    case 2:
      return work(std::int16_t{});
    case 4:
      return work(std::int32_t{});
    default:
      return work(std::int64_t{});
  }
}

}  // namespace fracpool
