#pragma once

#include <cstdint>

#include "backends/gpu/platform/intrinsics.cuh"
#include "compute/ranking.h"

namespace nearfield::gpu {

/// A walk's best keys so far, in order, in shared memory: up to `width` eligible ones, and the
/// ineligible ones that rank among them. One whole warp calls every function, and each lane holds
/// the same counts.
///
/// A key that has been in the beam never gets in again, so a walk ends even if the visited table
/// forgets rows. What the beam holds depends on the keys that it was offered, not on their order.
class Beam {
 public:
  static constexpr std::uint8_t kWaiting = 1;  ///< Not yet expanded.
  static constexpr std::uint8_t kEligible = 2;
  static constexpr std::uint32_t kEntryBytes = sizeof(compute::Key) + 1;

  NEARFIELD_DEVICE Beam(std::uint32_t offset, std::uint32_t capacity)
      : keys_(shared_at<compute::Key>(offset)),
        flags_(shared_at<std::uint8_t>(offset + capacity * sizeof(compute::Key))) {}

  NEARFIELD_DEVICE void clear() { size_ = 0; }

  /// Starts a layer, giving each key the flags `flags_of(row)`. `room` is at most the capacity. If
  /// it equals `width`, every key must be eligible.
  template <class Flags>
  NEARFIELD_DEVICE void restart(std::uint32_t width, std::uint32_t room, Flags flags_of) {
    width_ = width;
    room_ = room;
    for (std::uint32_t index = lane_index(); index < size_; index += kWarpSize) {
      flags_[index] = flags_of(compute::row_of(keys_[index]));
    }
    resize(lesser(size_, room));
  }

  [[nodiscard]] NEARFIELD_DEVICE bool is_empty() const { return size_ == 0; }
  [[nodiscard]] NEARFIELD_DEVICE bool is_best_waiting() const {
    return any_lane(lane_index() == 0 && (flags_at(0) & kWaiting) != 0);
  }

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t size() const { return size_; }
  /// Whether it has `width` eligible keys.
  [[nodiscard]] NEARFIELD_DEVICE bool is_full() const { return is_full_; }
  [[nodiscard]] NEARFIELD_DEVICE compute::Key at(std::uint32_t index) const {
    return index < size_ ? keys_[index] : compute::kNoKey;
  }

  /// The eligible key of this rank, counting from 0; kNoKey if there are too few.
  [[nodiscard]] NEARFIELD_DEVICE compute::Key eligible_at(std::uint32_t rank) const {
    for (std::uint32_t first = 0; first < size_; first += kWarpSize) {
      const LaneMask lanes = ballot((flags_at(first + lane_index()) & kEligible) != 0);
      if (rank < count_lanes(lanes)) {
        return at(first + count_lanes(ballot(lanes_before(lanes) <= rank)) - 1);
      }
      rank -= count_lanes(lanes);
    }
    return compute::kNoKey;
  }

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t count_better(compute::Key key) const {
    std::uint32_t better = 0;
    for (std::uint32_t places = size_ + 1; places > 1; places -= places / 2) {
      better += keys_[better + places / 2 - 1] > key ? places / 2 : 0;
    }
    return better;
  }

  /// To rank the beam anew, any thread of the block reads an entry's row, and sets its key. After a
  /// barrier, `reorder` makes a beam of the first `count`, all unexpanded.
  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t row_at(std::uint32_t index,
                                                      bool only_eligible) const {
    return !only_eligible || (flags_[index] & kEligible) != 0 ? compute::row_of(keys_[index])
                                                              : compute::kNoRow;
  }
  NEARFIELD_DEVICE void set_key(std::uint32_t index, compute::Key key) const { keys_[index] = key; }
  /// An insertion sort in place. `spare` is as `offered` in merge.
  NEARFIELD_DEVICE void reorder(std::uint32_t count, compute::Key* spare) {
    resize(0);
    NEARFIELD_NO_UNROLL
    for (std::uint32_t first = 0; first < count; first += kWarpSize) {
      const std::uint32_t index = lesser(first + lane_index(), count - 1);
      const std::uint8_t flags = flags_[index] | kWaiting;
      sync_warp();
      spare[lane_index()] = keys_[index];
      sync_warp();
      merge(spare, lesser(count - first, kWarpSize), [&](std::uint32_t /*row*/) { return flags; });
    }
  }

  /// The key that a new one must beat to enter the beam.
  [[nodiscard]] NEARFIELD_DEVICE compute::Key bound() const { return bound_; }

  /// Whether ineligible keys have filled the beam before it has `width` eligible ones.
  [[nodiscard]] NEARFIELD_DEVICE bool has_overflowed() const { return size_ == room_ && !is_full_; }

  /// Takes up to a warp's worth of keys from shared memory, and overwrites a warp's worth there.
  /// They all find their places at once: a key's place is the number of better ones, old and new.
  template <class Flags>
  NEARFIELD_DEVICE void merge(compute::Key* offered, std::uint32_t count, Flags flags_of) {
    const compute::Key key = lane_index() < count ? offered[lane_index()] : compute::kNoKey;
    const std::uint8_t flags = key > bound_ ? flags_of(compute::row_of(key)) : 0;
    const bool is_repeat = lanes_before(lanes_with(compute::row_of(key))) > 0;
    std::uint32_t place = count_better(key);
    const bool is_new = key > bound_ && !is_repeat && at(place) != key;
    offered[lane_index()] = is_new ? key : compute::kNoKey;
    const LaneMask news = ballot(is_new);
    sync_warp();
    if (news == 0) {
      return;
    }
    NEARFIELD_NO_UNROLL
    for (std::uint32_t first = 0; first < count; first += kKeysAtOnce) {
      NEARFIELD_UNROLL
      for (unsigned i = 0; i < kKeysAtOnce; ++i) {
        place += offered[first + i] > key ? 1 : 0;
      }
    }
    const std::uint32_t size = lesser(size_ + count_lanes(news), room_);
    make_way(is_new ? place : kNowhere, size);
    if (is_new && place < size) {
      keys_[place] = key;
      flags_[place] = flags;
    }
    resize(size);
  }

  /// Marks the best `most` unexpanded keys as expanded, calls `take(turn, row)` for each with
  /// `turn` counting from 0, and returns their number.
  template <class Take>
  NEARFIELD_DEVICE std::uint32_t take_parents(std::uint32_t most, Take take) const {
    std::uint32_t count = 0;
    NEARFIELD_NO_UNROLL
    for (std::uint32_t first = 0; first < size_ && count < most; first += kWarpSize) {
      const std::uint32_t index = first + lane_index();
      const std::uint8_t flags = flags_at(index);
      const compute::Key key = at(index);
      const LaneMask waiting = ballot((flags & kWaiting) != 0);
      const std::uint32_t turn = count + lanes_before(waiting);
      if ((flags & kWaiting) != 0 && turn < most) {
        flags_[index] = flags & kEligible;
        take(turn, compute::row_of(key));
      }
      count += count_lanes(waiting);
    }
    return lesser(count, most);
  }

  /// Calls `write(rank, key)` for each rank below `count`, with the eligible keys above `floor` and
  /// then with kNoKey. Returns how many were keys.
  template <class Write>
  NEARFIELD_DEVICE std::size_t write_best(std::size_t count, compute::Key floor,
                                          Write write) const {
    std::size_t found = 0;
    for (std::uint32_t first = 0; first < size_ && found < count; first += kWarpSize) {
      const std::uint32_t index = first + lane_index();
      const bool is_result = (flags_at(index) & kEligible) != 0 && keys_[index] > floor;
      const LaneMask results = ballot(is_result);
      if (is_result && found + lanes_before(results) < count) {
        write(found + lanes_before(results), keys_[index]);
      }
      found = lesser<std::size_t>(found + count_lanes(results), count);
    }
    for (std::size_t rank = found + lane_index(); rank < count; rank += kWarpSize) {
      write(rank, compute::kNoKey);
    }
    return found;
  }

 private:
  static constexpr unsigned kKeysAtOnce = 8;
  static constexpr std::uint32_t kNowhere = ~0U;

  [[nodiscard]] NEARFIELD_DEVICE std::uint8_t flags_at(std::uint32_t index) const {
    return index < size_ ? flags_[index] : 0;
  }

  /// Opens a gap at each lane's `place`, moving the old keys back a warp's worth at a time,
  /// starting from the end. Keys that would land at `size` or beyond are dropped.
  NEARFIELD_DEVICE void make_way(std::uint32_t place, std::uint32_t size) const {
    LaneMask earlier = kAllLanes;
    NEARFIELD_NO_UNROLL
    for (std::uint32_t first = (size - 1) / kWarpSize * kWarpSize; earlier != 0;
         first -= kWarpSize) {
      const LaneMask taken = or_lanes(place - first < kWarpSize ? lane_bit(place - first) : 0);
      earlier = ballot(place < first);
      const std::uint32_t index = first + lane_index();
      const bool moves = index < size && (taken & lane_bit(lane_index())) == 0;
      const std::uint32_t source = index - count_lanes(earlier) - lanes_before(taken);
      const compute::Key key = moves ? keys_[source] : compute::kNoKey;
      const std::uint8_t flags = moves ? flags_[source] : 0;
      sync_warp();
      if (moves) {
        keys_[index] = key;
        flags_[index] = flags;
      }
    }
  }

  /// Sets the size and the bound. A beam with `width` eligible keys is cut after the last of them.
  NEARFIELD_DEVICE void resize(std::uint32_t size) {
    sync_warp();
    size_ = size;
    std::uint32_t eligible = size;
    if (room_ > width_) {
      eligible = 0;
      for (std::uint32_t first = 0; first < size_; first += kWarpSize) {
        const LaneMask lanes = ballot((flags_at(first + lane_index()) & kEligible) != 0);
        const LaneMask within = ballot(eligible + lanes_before(lanes) < width_);
        eligible += count_lanes(lanes);
        size_ = eligible >= width_ ? first + count_lanes(within) : size_;
      }
    }
    is_full_ = eligible >= width_;
    bound_ = is_full_ || size_ == room_ ? keys_[size_ - 1] : compute::kNoKey;
    sync_warp();
  }

  compute::Key* keys_;
  std::uint8_t* flags_;
  std::uint32_t width_ = 0;
  std::uint32_t room_ = 0;
  std::uint32_t size_ = 0;
  compute::Key bound_ = compute::kNoKey;
  bool is_full_ = false;
};

}  // namespace nearfield::gpu
