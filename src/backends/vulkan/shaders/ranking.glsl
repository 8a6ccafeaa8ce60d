// Ranks rows for one target.
#ifndef NEARFIELD_RANKING_GLSL
#define NEARFIELD_RANKING_GLSL

#include "keys.glsl"
#include "scoring.glsl"

#ifdef ROW_TARGETS
void aim_at_row(uint row) { targets[0] = locate(row, true); }

/// A row's length, from its Place::norm. For a code, as compute::code_closeness derives it.
float length_from(uint norm) {
  const float value = uintBitsToFloat(norm);
  return kCodes ? sqrt(uintBitsToFloat(args.table.centre_squares) - 2 * value) : value;
}

/// The GLSL version of compute::closeness.
uint closeness(uint merit, uint norm, uint other_norm) {
  const float value = uintBitsToFloat(merit);
  if (args.table.metric == kCosine && !kCodes) {
    return floatBitsToUint(value - 1.0);
  }
  if (args.table.metric != kDot || merit << 1 == 0) {
    return merit;
  }
  const float lengths = sqrt(length_from(norm)) * sqrt(length_from(other_norm));
  return kSign | min(floatBitsToUint(value / lengths / sqrt(lengths)) & ~kSign, kInfinity);
}
#endif

/// The key of the thread's row, or kNoKey for kNoRow. The whole subgroup calls it.
Key rank(uint row) {
  const Place place = score_row(row);
  if (row == kNoRow) {
    return kNoKey;
  }
  const uint merit = merit_for(place, sums[0], targets[0]);
#ifdef ROW_TARGETS
  return make_key(closeness(merit, targets[0].norm, place.norm), row);
#else
  return make_key(merit, row);
#endif
}

#endif
