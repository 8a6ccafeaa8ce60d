// A workgroup does a beam search for one target, as compute::WalkArgs describes. In each step its
// threads expand one row, the *parent*, and score those of its neighbours that are not in the
// visited table. That table may forget a row, which costs a repeated score but never changes the
// result.
#ifndef NEARFIELD_WALKER_GLSL
#define NEARFIELD_WALKER_GLSL

#include "beam.glsl"
#include "filters.glsl"
#include "floats.glsl"
#include "graph.glsl"
#include "keys.glsl"
#include "ranking.glsl"
#include "scoring.glsl"
#include "table.glsl"

shared uint visited[kVisitedSlots];

/// The current layer, and whether it is an upper one, walked with the narrow beam.
uint layer;
bool guides;

/// What a step offers the beam: the rows of a list or, without one, consecutive rows.
struct Offer {
  Address list;
  uint first_row;
  uint count;
};

bool is_first_meeting(uint row) {
  const uint slot = high_word(uint64_t(row * 0x9E3779B1u) * kVisitedSlots);
  return atomicExchange(visited[slot], row) != row;
}

bool counts(uint row) { return guides || is_eligible(group_index(), row); }

/// Goes down a layer. The keys from above become unexpanded, and the layer's entry point is
/// offered.
Offer enter_next_layer() {
  guides = layer > args.lowest_guide;
  layer = guides ? layer - 1 : args.layer;
  beam_width = guides ? kGuideWidth : args.ef;
  beam_eligible = 0;
  cursor = 0;
  reset_board();
  // Rows that the narrow beam rejected may suit the wider one.
  if (!guides || beam_size == 0) {
    for (uint slot = thread_index(); slot < kVisitedSlots; slot += thread_count()) {
      visited[slot] = kNoRow;
    }
  }
  if (thread_index() < beam_size) {
    const bool is_counted = counts(row_of(key_at(thread_index())));
    set_flags(thread_index(), kWaiting | (is_counted ? kEligible : 0));
    atomicAdd(eligible_count, uint(is_counted));
  }
  beam_barrier();
  trim(eligible_count);
  reset_board();
  return Offer(0, args.entries[layer], uint(layer < args.layers));
}

/// Returns false if the beam had too little room.
bool take(Offer offer) {
  bool fits = true;
  uint first = 0;
  do {
    const uint index = first + thread_index();
    uint row = kNoRow;
    if (index < offer.count) {
      row = offer.list != 0 ? WORD(offer.list, index) : offer.first_row + index;
    }
    const Key key = rank(row != kNoRow && is_first_meeting(row) ? row : kNoRow);
    const bool is_good = key > beam_bound();
    const bool is_counted = is_good && counts(row);
    // An ineligible row outside the graph has no edges to follow, so it is dropped.
    fits = merge(is_good && (is_counted || row < args.graph.rows) ? key : kNoKey, is_counted);
    first += thread_count();
  } while (fits && first < offer.count);
  return fits;
}

/// Leaves the result in the beam. Returns false if the walk gave up.
bool walk(uint unlinked_rows) {
  layer = args.layers;
  Offer offer = enter_next_layer();
  bool is_last = false;
  for (uint steps = 0; take(offer); ++steps) {
    if (is_last) {
      return true;
    }
    const uint parent = steps < args.most_steps ? take_parent() : kNoRow;
    if (parent != kNoRow) {
      offer = Offer(list_of(layer, parent), 0, degree_of(layer));
    } else if (guides) {
      offer = enter_next_layer();
    } else if (steps >= args.most_steps) {
      break;
    } else {
      offer = Offer(0, args.graph.rows, unlinked_rows);
      is_last = true;
    }
  }
  return false;
}

#endif
