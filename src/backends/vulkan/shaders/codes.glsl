// The int8 codes of compute/codes.h.
#ifndef NEARFIELD_CODES_GLSL
#define NEARFIELD_CODES_GLSL

#include "floats.glsl"
#include "table.glsl"

const uint kTermBytes = 16;

vec4 values_in(uint word) { return vec4(ivec4(word) << ivec4(24, 16, 8, 0) >> 24); }

vec4 centre_quad(uint quad) { return uintBitsToFloat(Piece(args.table.centre + 16 * quad).value); }

/// Combine a number from each lane of a team.
float team_sum(float value) {
  [[unroll]] for (uint distance = kTeam / 2; distance > 0; distance /= 2) {
    value += subgroupShuffleXor(value, distance);
  }
  return value;
}

float team_max(float value) {
  [[unroll]] for (uint distance = kTeam / 2; distance > 0; distance /= 2) {
    value = max(value, subgroupShuffleXor(value, distance));
  }
  return value;
}

/// The GLSL version of compute::code_merit.
float code_merit(uint metric, float product, Place row, Place target) {
  const float term = uintBitsToFloat(target.norm);
  precise const float scaled = product * row.scale;
  if (metric == kDot) {
    precise const float merit = fma(scaled, target.scale, term);
    return merit;
  }
  precise float part = fma(scaled, target.scale, uintBitsToFloat(row.norm)) + term;
  part = part < term / 1048576.0 ? part : 0.0;
  if (metric == kCosine) {
    return max(1.0 + part, -1.0);
  }
  return part < 0 ? -root(-2.0 * part) : 0.0;
}

#endif
