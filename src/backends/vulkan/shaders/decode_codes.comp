#version 460
// A team writes the vector that one code stands for.
#define ARGUMENTS DecodeArguments
#include "prelude.glsl"

#include "codes.glsl"
#include "elements.glsl"

vec4 residual(Place code, uint quad) { return code.scale * values_in(WORD(code.vector, quad)); }

vec4 decoded(Place code, uint quad, float centres) {
  return centres * centre_quad(quad) + residual(code, quad);
}

void run() {
  const uint64_t index = global_index() / kTeam;
  const bool has_item = index < args.rows.rows * args.rows.cols;
  const int64_t row = has_item ? integer_at(args.rows, index) : -1;
  const bool exists = row >= 0 && row < args.table.rows;
  const Place code = exists ? locate(uint(row), true) : Place(0, 0, 0);

  // Undoing the stretch takes some of the centre off the residual.
  float centres = 1;
  if (args.stretch != 1) {
    float with_centre = 0;
    for (uint quad = lane_index(); exists && 4 * quad < args.table.dim; quad += kTeam) {
      with_centre += dot(residual(code, quad), centre_quad(quad));
    }
    centres +=
        (args.stretch - 1) * team_sum(with_centre) / uintBitsToFloat(args.table.centre_squares);
  }

  float squares = 0;
  for (uint quad = lane_index(); exists && 4 * quad < args.table.dim; quad += kTeam) {
    squares += dot(decoded(code, quad, centres), decoded(code, quad, centres));
  }
  squares = team_sum(squares);
  const float scale = args.normalize != 0 && squares > 0 ? 1 / root(squares) : 1.0;

  for (uint quad = lane_index(); has_item && 4 * quad < args.table.dim; quad += kTeam) {
    const uvec4 bits = exists ? floatBitsToUint(scale * decoded(code, quad, centres))
                              : uvec4(row == -1 ? 0 : kNaN);
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      if (4 * quad + i < args.table.dim) {
        WORD(args.vectors, index * args.table.dim + 4 * quad + i) = bits[i];
      }
    }
  }
}
