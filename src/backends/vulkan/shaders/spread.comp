#version 460
// A thread follows the edges of one row, if that is reached and has not been followed.
#define ARGUMENTS SpreadArguments
#include "prelude.glsl"

#include "graph.glsl"

void run() {
  const uint row = uint(global_index());
  const uint bit = 1u << row % 32;
  if (row >= args.graph.rows ||
      (args.reached.at[row / 32] & ~args.followed.at[row / 32] & bit) == 0) {
    return;
  }
  atomicOr(args.followed.at[row / 32], bit);
  Word(args.advanced).value = 1;
  for (uint slot = 0; slot < degree_of(0); ++slot) {
    const uint next = WORD(list_of(0, row), slot);
    if (next != kNoRow && (args.reached.at[next / 32] >> next % 32 & 1) == 0) {
      atomicOr(args.reached.at[next / 32], 1u << next % 32);
    }
  }
}
