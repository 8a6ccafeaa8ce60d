#version 460
// A team makes the code, or the target, of one vector, as compute/quantizing.h does.
#define ARGUMENTS QuantizeArguments
#include "prelude.glsl"

#include "codes.glsl"

const float kLargestValue = 127;

float keep_finite(float value) { return clamp(value, -exp2(126.0), exp2(126.0)); }

void run() {
  // Spare teams go through the motions with the last vector.
  const bool has_row = global_index() / kTeam < args.count;
  const uint64_t row = min(global_index() / kTeam, args.count - 1);
  const Address vector = args.vectors + row * args.vector_bytes;
  const Address code = args.codes + row * args.code_bytes;
  const bool is_centred = args.makes_targets == 0 || args.table.metric != kDot;
#define RESIDUAL(quad) \
  (uintBitsToFloat(Piece(vector + 16 * (quad)).value) - float(is_centred) * centre_quad(quad))

  float largest = 0;
  for (uint quad = lane_index(); quad < args.table.width / 4; quad += kTeam) {
    const vec4 sizes = abs(RESIDUAL(quad));
    largest = max(largest, max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
  }
  largest = team_max(largest);
  // In two steps, as the reciprocal of a great number may be taken for 0.
  const float factor = largest >= exp2(-120.0) ? inversesqrt(largest) : 0.0;

  float squares = 0;
  float with_centre = 0;
  for (uint quad = lane_index(); quad < args.table.width / 4; quad += kTeam) {
    precise const vec4 unit = RESIDUAL(quad) * factor * factor;
    const vec4 values = clamp(round(kLargestValue * unit), -kLargestValue, kLargestValue);
    squares += dot(values, values);
    with_centre += dot(unit, centre_quad(quad));
    const uvec4 bytes = (uvec4(ivec4(values)) & 0xFF) << uvec4(0, 8, 16, 24);
    if (has_row) {
      WORD(code + args.makes_targets * kTermBytes, quad) = bytes.x | bytes.y | bytes.z | bytes.w;
    }
  }
  squares = team_sum(squares);
  with_centre = team_sum(with_centre);

  const float scale = factor > 0 ? largest / kLargestValue : 0.0;
  if (!has_row || lane_index() != 0) {
    return;
  }
  if (args.makes_targets == 0) {
    const vec2 factors = vec2(squares > 0 ? scale * root(squares) : 0.0, scale);
    LONG(args.norms, row) = packUint2x32(floatBitsToUint(factors));
    return;
  }
  const float term =
      keep_finite(is_centred ? -0.5 * scale * scale * squares : with_centre * largest);
  LONG(code, 0) = packUint2x32(floatBitsToUint(vec2(scale, term)));
  WORD(args.norms, row) = floatBitsToUint(term);
}
