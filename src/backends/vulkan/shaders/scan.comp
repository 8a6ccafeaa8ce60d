#version 460
// A workgroup finds the best rows of one slice for kTargets queries. In each round, each thread
// brings one row. No score reaches memory.
#define ARGUMENTS ScanArguments
#include "prelude.glsl"

#include "filters.glsl"
#include "floats.glsl"
#include "keys.glsl"
#include "queries.glsl"
#include "scoring.glsl"
#include "selector.glsl"
#include "table.glsl"

/// The row at a position; kNoRow if it need not be read.
uint row_at(uint position) {
  uint row = position;
  if (args.eligible.allow.offsets != 0) {
    const ListsView allow = args.eligible.allow;
    const uint64_t at = LONG(allow.offsets, first_query()) + position;
    row = at < LONG(allow.ends, first_query()) ? WORD(allow.rows, at) : kNoRow;
    if (row != kNoRow && position > 0 && WORD(allow.rows, at - 1) == row) {
      row = kNoRow;
    }
  }
  return row < args.table.rows && passes_mask(row) ? row : kNoRow;
}

void run() {
  if (!is_wanted(first_query())) {
    return;
  }
  const uint count = min(kTargets, args.queries.count - first_query());
  aim_at_queries(first_query());
  start_selecting(thread_index() < count && status_of(first_query() + thread_index()) == kStatusOk);

  for (uint first = 0; first < slice_size(); first += thread_count()) {
    const uint offset = first + thread_index();
    const uint row = offset < slice_size() ? row_at(slice_start() + offset) : kNoRow;
    const Place place = score_row(row);
    [[dont_unroll]] for (uint target = 0; target < count; ++target) {
      if (row != kNoRow && bounds[target] != ~kNoKey) {
        const Key key = make_key(merit_for(place, pick_sum(target), pick_target(target)), row);
        if (key > bounds[target] && !is_excluded(first_query() + target, row)) {
          keep(target, key);
        }
      }
    }
    end_round(slice_size() - first <= thread_count());
  }
  write_lists(count);
}
