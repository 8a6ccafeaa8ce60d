#version 460
// A workgroup walks the graph for one query.
#define ARGUMENTS WalkArguments
#include "prelude.glsl"

#include "queries.glsl"
#include "walker.glsl"

void run() {
  const uint query = group_index();
  if (!is_wanted(query)) {
    return;
  }
  bool has_given_up = false;
  if (status_of(query) == kStatusOk) {
    aim_at_queries(query);
    has_given_up = !walk(args.table.rows - args.graph.rows);
  }
  write_best(run_at(args.found, query, 0), args.found.size, args.floor);
  if (thread_index() == 0 && args.redo != 0) {
    WORD(args.redo, query) = uint(has_given_up);
    if (has_given_up && Address(args.given_up) != 0) {
      atomicAdd(args.given_up.at[0], 1);
    }
  }
}
