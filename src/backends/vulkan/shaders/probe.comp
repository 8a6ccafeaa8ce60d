#version 460
// A workgroup walks the graph for one stored row. A walk that gives up keeps what it has found.
#define ARGUMENTS WalkArguments
#include "prelude.glsl"

#define ROW_TARGETS
#include "walker.glsl"

void run() {
  aim_at_row(WORD(args.targets, group_index()));
  walk(0);
  write_best(run_at(args.found, group_index(), 0), args.found.size, kNoKey);
}
