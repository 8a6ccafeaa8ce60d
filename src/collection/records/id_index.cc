#include "collection/records/id_index.h"

#include <algorithm>
#include <array>
#include <functional>

namespace nearfield::collection {
namespace {

std::uint32_t hash_of(std::string_view id) {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(id));
}

std::uint32_t hash_in(std::uint64_t slot) { return static_cast<std::uint32_t>(slot >> 32); }
std::uint32_t row_in(std::uint64_t slot) { return static_cast<std::uint32_t>(slot) - 1; }

}  // namespace

IdIndex::IdIndex(std::size_t capacity)
    : slots_(std::min(capacity + capacity / 2 + 1, std::size_t{1} << 32)),
      previous_(capacity),
      deleted_at_(capacity) {}

IdIndex::IdIndex(const IdIndex& other, std::size_t capacity) : IdIndex(capacity) {
  for (const std::uint64_t taken : other.slots_) {
    if (taken != 0) {
      std::size_t slot = home_of(hash_in(taken));
      while (slots_[slot].load(std::memory_order_relaxed) != 0) {
        slot = after(slot);
      }
      slots_[slot].store(taken, std::memory_order_relaxed);
    }
  }
  for (std::size_t row = 0; row < other.capacity(); ++row) {
    previous_[row] = other.previous_[row];
    deleted_at_[row].store(other.deleted_at_[row], std::memory_order_relaxed);
  }
}

std::size_t IdIndex::bytes() const noexcept {
  return slots_.size() * sizeof(std::uint64_t) + 2 * capacity() * sizeof(std::uint32_t);
}

void IdIndex::add(const StringLog& ids, std::size_t first) noexcept {
  // Each slot is a cache miss, so they are prefetched a group at a time.
  std::array<std::uint32_t, 16> hashes{};
  for (; first < ids.size(); first += hashes.size()) {
    const std::size_t count = std::min(hashes.size(), ids.size() - first);
    for (std::size_t i = 0; i < count; ++i) {
      hashes[i] = hash_of(ids[first + i]);
      __builtin_prefetch(&slots_[home_of(hashes[i])]);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const std::size_t row = first + i;
      const Place place = locate(ids, ids[row], hashes[i]);
      previous_[row] = place.row;
      slots_[place.slot].store(std::uint64_t{hashes[i]} << 32 | (row + 1),
                               std::memory_order_release);
    }
  }
}

std::uint32_t IdIndex::find(const StringLog& ids, std::string_view id) const noexcept {
  return locate(ids, id, hash_of(id)).row;
}

void IdIndex::prefetch(std::string_view id) const noexcept {
  __builtin_prefetch(&slots_[home_of(hash_of(id))]);
}

std::size_t IdIndex::home_of(std::uint32_t hash) const noexcept {
  return hash * slots_.size() >> 32;
}

std::size_t IdIndex::after(std::size_t slot) const noexcept {
  return slot + 1 < slots_.size() ? slot + 1 : 0;
}

IdIndex::Place IdIndex::locate(const StringLog& ids, std::string_view id,
                               std::uint32_t hash) const noexcept {
  for (std::size_t slot = home_of(hash);; slot = after(slot)) {
    const std::uint64_t taken = slots_[slot].load(std::memory_order_acquire);
    if (taken == 0) {
      return {slot, kNoRow};
    }
    std::uint32_t row = hash_in(taken) == hash ? row_in(taken) : kNoRow;
    while (row != kNoRow && row >= ids.size()) {
      row = previous_[row];
    }
    if (row != kNoRow && ids[row] == id) {
      return {slot, row};
    }
  }
}

}  // namespace nearfield::collection
