#version 460
// A team makes the code, or the target, of one vector, as compute/quantizing.h does.
#define ARGUMENTS QuantizeArguments
#include "prelude.glsl"

#include "codes.glsl"

const float kLargestValue = 127;

float keep_finite(float value) { return clamp(value, -exp2(126.0), exp2(126.0)); }

bool is_centred() { return args.makes_targets == 0 || args.table.metric != kDot; }

/// A vector's residual times `root` squared, plus `centres` times the centre. The factor is applied
/// in two steps, as the reciprocal of a great number may be taken for 0.
struct Residual {
  Address vector;
  float root;
  float centres;
};

vec4 residual_quad(Residual residual, uint quad) {
  const vec4 given = uintBitsToFloat(Piece(residual.vector + 16 * quad).value);
  precise const vec4 scaled =
      (given - float(is_centred()) * centre_quad(quad)) * residual.root * residual.root;
  return scaled + residual.centres * centre_quad(quad);
}

float largest_in(Residual residual) {
  float largest = 0;
  for (uint quad = lane_index(); quad < args.table.width / 4; quad += kTeam) {
    const vec4 sizes = abs(residual_quad(residual, quad));
    largest = max(largest, max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
  }
  return team_max(largest);
}

float product_with_centre(Residual residual) {
  float sum = 0;
  for (uint quad = lane_index(); quad < args.table.width / 4; quad += kTeam) {
    sum += dot(residual_quad(residual, quad), centre_quad(quad));
  }
  return team_sum(sum);
}

void run() {
  // Spare teams repeat the last vector, to take part in the shuffles, and write nothing.
  const bool has_row = global_index() / kTeam < args.count;
  const uint64_t row = min(global_index() / kTeam, args.count - 1);
  const Address code = args.codes + row * args.code_bytes;

  Residual residual = Residual(args.vectors + row * args.vector_bytes, 1.0, 0.0);
  const float largest = largest_in(residual);
  residual.root = largest >= exp2(-120.0) ? inversesqrt(largest) : 0.0;
  const float with_centre = args.table.metric == kDot ? product_with_centre(residual) : 0.0;
  float peak = 1;
  if (args.stretch != 1) {
    residual.centres =
        (args.stretch - 1) * with_centre / uintBitsToFloat(args.table.centre_squares);
    peak = max(largest_in(residual), exp2(-20.0));
  }

  float squares = 0;
  for (uint quad = lane_index(); quad < args.table.width / 4; quad += kTeam) {
    const vec4 values = clamp(round(kLargestValue / peak * residual_quad(residual, quad)),
                              -kLargestValue, kLargestValue);
    squares += dot(values, values);
    const uvec4 bytes = (uvec4(ivec4(values)) & 0xFF) << uvec4(0, 8, 16, 24);
    if (has_row) {
      WORD(code + args.makes_targets * kTermBytes, quad) = bytes.x | bytes.y | bytes.z | bytes.w;
    }
  }
  squares = team_sum(squares);

  const float scale = residual.root > 0 ? largest / kLargestValue * peak : 0.0;
  if (!has_row || lane_index() != 0) {
    return;
  }
  if (args.makes_targets == 0) {
    const vec2 factors = vec2(squares > 0 ? scale * root(squares) : 0.0, scale);
    LONG(args.norms, row) = packUint2x32(floatBitsToUint(factors));
    return;
  }
  const float term =
      keep_finite(is_centred() ? -0.5 * scale * scale * squares : with_centre * largest);
  LONG(code, 0) = packUint2x32(floatBitsToUint(vec2(scale, term)));
  WORD(args.norms, row) = floatBitsToUint(term);
}
