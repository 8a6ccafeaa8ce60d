#version 460
// A team reads one stored row as float32.
#define ARGUMENTS DecodeArguments
#include "prelude.glsl"

#include "elements.glsl"
#include "floats.glsl"
#include "lengths.glsl"
#include "table.glsl"

void run() {
  const uint64_t index = global_index() / kTeam;
  const bool has_item = index < args.rows.rows * args.rows.cols;
  const int64_t row = has_item ? integer_at(args.rows, index) : -1;
  const bool exists = row >= 0 && row < args.table.rows;
  const Values values = Values(exists ? locate(uint(row), false).vector : 0, kHalfRows ? 2 : 4,
                               kHalfRows ? kF16 : kF32, exists ? args.table.dim : 0);
  uint largest = 0;
  Scale scale;
  if (args.normalize != 0) {
    largest = find_largest(values);
    scale = unit_scale(values, largest);
  }
  for (uint quad = lane_index(); has_item && 4 * quad < args.table.dim; quad += kTeam) {
    uvec4 bits = uvec4(row == -1 ? 0 : kNaN);
    if (exists && largest < kInfinity) {
      bits = load_quad(values, quad);
      bits = args.normalize != 0 ? apply(scale, bits) : bits;
    }
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      if (4 * quad + i < args.table.dim) {
        WORD(args.vectors, index * args.table.dim + 4 * quad + i) = bits[i];
      }
    }
  }
}
