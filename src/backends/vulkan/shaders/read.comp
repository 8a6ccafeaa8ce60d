#version 460
// Loads the rows as a scan does, and computes next to nothing.
#define ARGUMENTS ReadArguments
#include "prelude.glsl"

#include "table.glsl"

void run() {
  const uint first = uint(global_index()) - lane_index();
  Address rows[kTeam];
  [[unroll]] for (uint row = 0; row < kTeam; ++row) {
    rows[row] = locate(min(first + row, args.table.rows - 1), false).vector;
  }
  uvec4 seen = uvec4(0);
  for (uint piece = lane_index(); piece < pieces_per_row(); piece += kTeam) {
    [[unroll]] for (uint row = 0; row < kTeam; ++row) {
      seen ^= Piece(rows[row] + 16 * piece).value;
    }
  }
  if (seen == uvec4(1, 2, 3, 4)) {  // Keeps the compiler from dropping the loads.
    Word(args.sink).value = 0;
  }
}
