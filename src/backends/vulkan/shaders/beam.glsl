// The best keys of a walk, sorted: `width` eligible ones, and the others among them. The whole
// workgroup calls each function.
#ifndef NEARFIELD_BEAM_GLSL
#define NEARFIELD_BEAM_GLSL

#include "beam_slots.glsl"

const uint kWaiting = 1;  ///< Not yet expanded.
const uint kEligible = 2;

shared Key newcomers[gl_WorkGroupSize.x];

// Between steps, each thread has the same copy of these.
uint beam_size = 0;
uint beam_eligible = 0;
uint beam_width = 0;
/// Every key before this position is expanded.
uint cursor = 0;

/// What the threads work out together.
shared uint newcomer_count;
shared uint first_change;
shared uint eligible_count;
shared uint trimmed_size;
shared uint first_waiting;

void reset_board() {
  beam_barrier();
  if (thread_index() == 0) {
    newcomer_count = 0;
    first_change = beam_room();
    eligible_count = beam_eligible;
    first_waiting = beam_room();
  }
  beam_barrier();
}

/// A key must beat this to enter.
Key beam_bound() { return beam_eligible >= beam_width ? key_at(beam_size - 1) : kNoKey; }

uint count_better(Key key) {
  uint first = 0;
  for (uint last = beam_size; first < last;) {
    const uint middle = (first + last) / 2;
    const bool is_better = key_at(middle) > key;
    first = is_better ? middle + 1 : first;
    last = is_better ? last : middle;
  }
  return first;
}

uint count_better_newcomers(Key key, uint count) {
  uint better = 0;
  for (uint i = 0; i < count; ++i) {
    better += uint(newcomers[i] > key);
  }
  return better;
}

/// Moves the keys from `first` on down, to make room for the newcomers. The last go first, so that
/// none is overwritten before it is read.
void make_room(uint first, uint count) {
  for (uint end = beam_size; end > first; end -= min(end - first, thread_count())) {
    const bool has_key = thread_index() < end - first;
    const uint slot = has_key ? end - 1 - thread_index() : 0;
    const Key key = key_at(slot);
    const uint own_flags = flags_at(slot);
    beam_barrier();
    if (has_key) {
      const uint target = slot + count_better_newcomers(key, count);
      set_slot(target, key, own_flags);
    }
  }
}

/// Cuts the beam after its last eligible key, keeping at most `beam_width` of those.
void trim(uint eligible) {
  beam_eligible = min(eligible, beam_width);
  if (eligible == beam_size || eligible < beam_width) {
    beam_size -= eligible - beam_eligible;
    return;
  }
  if (thread_index() == 0) {
    uint size = beam_size;
    for (uint left = eligible; left > beam_width || (flags_at(size - 1) & kEligible) == 0; --size) {
      left -= uint((flags_at(size - 1) & kEligible) != 0);
    }
    trimmed_size = size;
  }
  beam_barrier();
  beam_size = trimmed_size;
}

/// Merges a key from each thread: kNoKey, or a distinct key that beats the bound. One that is in
/// the beam already is ignored. Returns false, and changes nothing, if there is too little room.
bool merge(Key key, bool is_eligible) {
  const uint position = key != kNoKey ? count_better(key) : 0;
  const bool is_new = key != kNoKey && (position == beam_size || key_at(position) != key);
  if (is_new) {
    newcomers[atomicAdd(newcomer_count, 1)] = key;
    atomicMin(first_change, position);
    atomicAdd(eligible_count, uint(is_eligible));
  }
  beam_barrier();
  const uint count = newcomer_count;
  const bool fits = beam_size + count <= beam_room();
  if (count > 0 && fits) {
    cursor = min(cursor, first_change);
    make_room(first_change, count);
    if (is_new) {
      const uint slot = position + count_better_newcomers(key, count);
      set_slot(slot, key, kWaiting | (is_eligible ? kEligible : 0));
    }
    beam_barrier();
    beam_size += count;
    trim(eligible_count);
  }
  reset_board();
  return fits;
}

/// Marks the best unexpanded row as expanded and returns it, or kNoRow. A merge must come before
/// the next call.
uint take_parent() {
  for (uint slot = cursor + thread_index(); slot < beam_size; slot += thread_count()) {
    if ((flags_at(slot) & kWaiting) != 0) {
      atomicMin(first_waiting, slot);
      break;
    }
  }
  beam_barrier();
  const uint slot = first_waiting;
  if (slot >= beam_size) {
    return kNoRow;
  }
  if (thread_index() == 0) {
    set_flags(slot, flags_at(slot) & ~kWaiting);
  }
  cursor = slot + 1;
  return row_of(key_at(slot));
}

/// Writes the best eligible keys that beat `floor`, and then kNoKey.
void write_best(Address keys, uint size, Key floor) {
  beam_barrier();
  if (beam_eligible < beam_size && thread_index() == 0) {
    uint kept = 0;
    for (uint slot = 0; slot < beam_size; ++slot) {
      set_key(kept, key_at(slot));
      kept += uint((flags_at(slot) & kEligible) != 0);
    }
  }
  beam_barrier();
  for (uint rank = thread_index(); rank < size; rank += thread_count()) {
    LONG(keys, rank) = rank < beam_eligible && key_at(rank) > floor ? key_at(rank) : kNoKey;
  }
}

#endif
