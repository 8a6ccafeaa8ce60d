// A workgroup prunes a row's candidates to its edges, by the rules of compute/linking.h.
#ifndef NEARFIELD_CHOOSER_GLSL
#define NEARFIELD_CHOOSER_GLSL

#define ROW_TARGETS
#include "floats.glsl"
#include "graph.glsl"
#include "keys.glsl"
#include "ranking.glsl"
#include "scoring.glsl"
#include "table.glsl"

const uint kOpen = 0;
const uint kCovered = 1;
const uint kGone = 2;

/// The candidates, best first.
shared Key pool[kMostCandidates];
/// Each candidate's state, used only by the thread that it is assigned to.
shared uint states[kMostCandidates];
shared uint best_slot;
/// The chosen neighbours.
shared uint chosen[kMostCandidates / 2];

/// Closeness is at most 0, and 0 for a duplicate. Closenesses are compared as the high words of
/// keys.
bool is_copy(Key key) { return merit_of(key) == 0; }

bool covers(Key neighbor, Key candidate, Key between) {
  return is_copy(neighbor) ? is_copy(candidate) : high_word(between) > high_word(candidate);
}

/// The slot of the best open candidate, or `count`.
uint find_best(uint count) {
  barrier();
  if (thread_index() == 0) {
    best_slot = count;
  }
  barrier();
  for (uint slot = thread_index(); slot < count; slot += thread_count()) {
    if (states[slot] == kOpen) {
      atomicMin(best_slot, slot);
      break;
    }
  }
  barrier();
  return best_slot;
}

/// Marks the open candidates that a new neighbour covers.
void cover(uint count, uint neighbor) {
  aim_at_row(row_of(pool[neighbor]));
  for (uint first = neighbor - neighbor % thread_count(); first < count; first += thread_count()) {
    const uint slot = first + thread_index();
    const bool is_open = slot < count && slot != neighbor && states[slot] == kOpen;
    const Key between = rank(is_open ? row_of(pool[slot]) : kNoRow);
    if (slot == neighbor || (is_open && covers(pool[neighbor], pool[slot], between))) {
      states[slot] = slot == neighbor || is_copy(between) ? kGone : kCovered;
    }
  }
}

/// Fills `chosen` from the first `count` keys of the pool, and returns how many it chose. The whole
/// workgroup calls it, and it has a barrier at each end.
uint choose(uint count, uint most) {
  barrier();
  for (uint slot = thread_index(); slot < count; slot += thread_count()) {
    states[slot] = pool[slot] != kNoKey ? kOpen : kGone;
  }
  uint size = 0;
  while (size < most) {
    uint best = find_best(count);
    if (best == count && size < args.graph.m / 4 + 1) {
      for (uint slot = thread_index(); slot < count; slot += thread_count()) {
        states[slot] = states[slot] == kCovered ? kOpen : states[slot];
      }
      best = find_best(count);
    }
    if (best == count) {
      break;
    }
    if (thread_index() == 0) {
      chosen[size] = row_of(pool[best]);
    }
    if (++size < most) {
      cover(count, best);
    }
  }
  barrier();
  return size;
}

void write_chosen(uint row, uint size) {
  const Address list = list_of(args.layer, row);
  for (uint slot = thread_index(); slot < degree_of(args.layer); slot += thread_count()) {
    WORD(list, slot) = slot < size ? chosen[slot] : kNoRow;
  }
}

#endif
