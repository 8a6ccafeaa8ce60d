#version 460
// A workgroup writes the scores of a row for each of its threads and of kTargets queries.
#define ARGUMENTS ScoreArguments
#include "prelude.glsl"

#include "floats.glsl"
#include "keys.glsl"
#include "queries.glsl"
#include "scoring.glsl"
#include "table.glsl"

void run() {
  const uint query_groups = ceil_div(args.queries.count, kTargets);
  const uint first_query = group_index() % query_groups * kTargets;
  const uint position = group_index() / query_groups * thread_count() + thread_index();
  const uint row = position < args.table.rows ? position : kNoRow;
  aim_at_queries(first_query);
  const Place place = score_row(row);

  const uint count = row != kNoRow ? min(kTargets, args.queries.count - first_query) : 0;
  [[dont_unroll]] for (uint target = 0; target < count; ++target) {
    const uint query = first_query + target;
    const uint merit = status_of(query) == kStatusOk
                           ? merit_for(place, pick_sum(target), pick_target(target))
                           : kNaN;
    WORD(args.scores, uint64_t(query) * args.table.rows + row) =
        flip_if(kIsDistance, merit == kSign ? 0 : merit);
  }
}
