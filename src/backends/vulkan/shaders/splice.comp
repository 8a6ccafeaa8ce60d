#version 460
// A thread does the work for one edge, as compute::splice_edge does.
#define ARGUMENTS SpliceArguments
#include "prelude.glsl"

#include "graph.glsl"

uint origin_at(uint edge) { return high_word(LONG(args.edges, edge)); }
uint target_at(uint edge) { return uint(LONG(args.edges, edge)); }

/// Gives `row` a base edge to `target`. Returns the neighbour that this evicted, or kNoRow.
uint force_edge(uint row, uint target) {
  const Address list = list_of(0, row);
  uint slot = 0;
  while (slot + 1 < degree_of(0) && WORD(list, slot) != kNoRow && WORD(list, slot) != target) {
    ++slot;
  }
  const uint displaced = WORD(list, slot);
  WORD(list, slot) = target;
  return displaced != target ? displaced : kNoRow;
}

void run() {
  const uint edge = uint(global_index());
  if (edge >= args.count) {
    return;
  }
  const uint anchor = origin_at(edge);
  const uint row = target_at(edge);
  if (edge + 1 < args.count && origin_at(edge + 1) == anchor) {
    force_edge(row, target_at(edge + 1));
    return;
  }
  uint first = 0;
  for (uint last = edge; first < last;) {
    const uint middle = first + (last - first) / 2;
    const bool is_earlier = origin_at(middle) < anchor;
    first = is_earlier ? middle + 1 : first;
    last = is_earlier ? last : middle;
  }
  const uint displaced = force_edge(anchor, target_at(first));
  if (displaced != kNoRow && displaced != row) {
    force_edge(row, displaced);
  }
}
