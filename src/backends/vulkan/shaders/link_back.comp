#version 460
// Adds the reverse edges. Each has a workgroup, and that of a row's first edge adds all of the
// row's, so a list has one writer.
#define ARGUMENTS LinkArguments
#include "prelude.glsl"

#include "chooser.glsl"
#include "sorting.glsl"

shared uint tally;

/// kNoRow past either end.
uint origin_at(uint edge) {
  return edge < args.edge_count ? ~high_word(LONG(args.edges, edge)) : kNoRow;
}

/// Where the edges of `row` end.
uint end_of(uint row, uint first) {
  for (uint last = args.edge_count; first < last;) {
    const uint middle = first + (last - first) / 2;
    const bool is_own = origin_at(middle) == row;
    first = is_own ? middle + 1 : first;
    last = is_own ? last : middle;
  }
  return first;
}

/// Copies the row's list to `chosen`, and returns its size.
uint read_list(uint row) {
  if (thread_index() == 0) {
    tally = 0;
  }
  barrier();
  const Address list = list_of(args.layer, row);
  for (uint slot = thread_index(); slot < degree_of(args.layer); slot += thread_count()) {
    chosen[slot] = WORD(list, slot);
    atomicAdd(tally, uint(chosen[slot] != kNoRow));
  }
  barrier();
  return tally;
}

uint target_at(uint edge) { return row_of(LONG(args.edges, edge)); }

/// Fills the pool with the rows chosen so far and some more, and sorts it.
void rank_candidates(uint row, uint size, uint first_edge, uint count) {
  aim_at_row(row);
  for (uint first = 0; first < bit_ceil(count); first += thread_count()) {
    const uint slot = first + thread_index();
    pool[slot] = rank(slot < size ? chosen[slot]
                                  : (slot < count ? target_at(first_edge + slot - size) : kNoRow));
  }
  sort_pool(1, bit_ceil(count));
}

void run() {
  uint edge = group_index();
  const uint row = origin_at(edge);
  if (row == kNoRow || origin_at(edge - 1) == row) {
    return;
  }
  const uint end = end_of(row, edge);
  uint size = read_list(row);
  if (end - edge <= degree_of(args.layer) - size) {
    for (uint i = thread_index(); i < end - edge; i += thread_count()) {
      WORD(list_of(args.layer, row), size + i) = target_at(edge + i);
    }
    return;
  }
  while (edge < end) {
    const uint taken = min(end - edge, kMostCandidates - size);
    rank_candidates(row, size, edge, size + taken);
    size = choose(size + taken, degree_of(args.layer));
    edge += taken;
  }
  write_chosen(row, size);
}
