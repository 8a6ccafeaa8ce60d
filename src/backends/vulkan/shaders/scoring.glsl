// The direct score of compute/scoring.h.
//
// Each thread brings a row, and a team multiplies all of its rows with kTargets targets: a tile of
// a matrix product in registers, of which each lane has every kTeam-th piece of the terms. The
// order of a sum depends on kTeam alone, so a score has the same bits in every shader.
//
// A target is an encoded query or, if ROW_TARGETS is defined, a stored row.
#ifndef NEARFIELD_SCORING_GLSL
#define NEARFIELD_SCORING_GLSL

#include "codes.glsl"
#include "floats.glsl"
#include "table.glsl"

#ifdef ROW_TARGETS
const bool kRowTargets = true;
#else
const bool kRowTargets = false;
#endif

Place targets[kTargets];
/// The partial sums: first kTargets for each of the team's rows; after exchange_sums, the first
/// kTargets are the totals for the thread's own row.
float sums[kTeam * kTargets];

/// One quad of a piece, which has two if the rows are halves, and four if they are codes.
vec4 quad_of(uvec4 piece, uint part) {
  if (kCodes) {
    return values_in(piece[part]);
  }
  if (!kHalfRows) {
    return uintBitsToFloat(piece);
  }
  return vec4(unpackHalf2x16(piece[2 * part]), unpackHalf2x16(piece[2 * part + 1]));
}

vec4 target_quad(Address target, uint piece, uint part) {
  if (kRowTargets || kCodes) {
    return quad_of(Piece(target + 16 * piece).value, part);
  }
  return uintBitsToFloat(Piece(target + 16 * (kHalfRows ? 2 * piece + part : piece)).value);
}

float add_terms(float before, vec4 values, vec4 target) {
  precise const vec4 difference = values - target;
  precise float sum = before;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    sum = kIsDistance && !kCodes ? fma(difference[i], difference[i], sum)
                                 : fma(values[i], target[i], sum);
  }
  return sum;
}

/// In each stage a lane hands half of its rows to a partner, and takes the partner's terms for the
/// other half. It is left with its own.
void exchange_sums() {
  [[unroll]] for (uint distance = kTeam / 2; distance > 0; distance /= 2) {
    const bool keeps_upper = (lane_index() & distance) != 0;
    [[unroll]] for (uint i = 0; i < kTeam / 2 * kTargets; ++i) {
      if (i < distance * kTargets) {
        const float lower = sums[i];
        const float upper = sums[i + distance * kTargets];
        precise const float sum = (keeps_upper ? upper : lower) +
                                  subgroupShuffleXor(keeps_upper ? lower : upper, distance);
        sums[i] = sum;
      }
    }
  }
}

/// Sums the terms of the team's rows. The whole subgroup calls it. A thread without a row passes a
/// target's address, which is in the cache.
void sum_rows(Address own) {
  Address rows[kTeam];
  [[unroll]] for (uint row = 0; row < kTeam; ++row) {
    rows[row] = Address(from_lane(high_word(own), row)) << 32 | from_lane(uint(own), row);
    [[unroll]] for (uint target = 0; target < kTargets; ++target) {
      sums[row * kTargets + target] = 0;
    }
  }
  for (uint piece = lane_index(); piece < pieces_per_row(); piece += kTeam) {
    uvec4 loaded[kTeam];
    [[unroll]] for (uint row = 0; row < kTeam; ++row) {
      loaded[row] = Piece(rows[row] + 16 * piece).value;
    }
    [[unroll]] for (uint part = 0; part < (kCodes ? 4 : (kHalfRows ? 2 : 1)); ++part) {
      [[unroll]] for (uint target = 0; target < kTargets; ++target) {
        const vec4 quad = target_quad(targets[target].vector, piece, part);
        [[unroll]] for (uint row = 0; row < kTeam; ++row) {
          const uint at = row * kTargets + target;
          sums[at] = add_terms(sums[at], quad_of(loaded[row], part), quad);
        }
      }
    }
  }
  exchange_sums();
}

uint bits_of_power(int exponent) { return uint(exponent + 127) << 23; }

/// Whether a sum has neither overflowed nor lost anything that matters to underflow, even on a
/// device that takes every subnormal number for 0. Positive floats are in the order of their bits.
bool is_sound(float sum, uint norm, uint target_norm) {
  // A device that flushes subnormal halves to 0 loses values that matter, so never trust its sums.
  if (kHalfRows && unpackHalf2x16(dispatch.two_bits).x == 0) {
    return false;
  }
  const uint size = floatBitsToUint(sum) & ~kSign;
  if (kIsDistance) {
    return size >= bits_of_power(-80) && size < bits_of_power(120);
  }
  const uint longest = max(max(norm, target_norm), bits_of_power(0));
  return longest <= bits_of_power(50) && size >= longest - (80u << 23) && size < kInfinity &&
         (args.table.metric != kCosine || min(norm, target_norm) >= bits_of_power(-50));
}

uvec4 load_exactly(Address vector, uint quad, bool is_halves) {
  if (!is_halves) {
    return Piece(vector + 16 * quad).value;
  }
  const uvec2 words = uvec2(WORD(vector, 2 * quad), WORD(vector, 2 * quad + 1));
  return widen_halves(words.xxyy >> uvec4(0, 16, 0, 16) & 0xFFFF);
}

Wide wide_root(Wide square) {
  const int odd = square.exponent.x & 1;
  const float fraction = square.fraction.x > 0 ? root(square.fraction.x * float(1 + odd)) : 0;
  return make_wide(vec4(fraction), (square.exponent - odd) / 2);
}

uint clamp_cosine(uint bits) { return bits & kSign | min(bits & ~kSign, bits_of_power(0)); }

/// See compute::least_near_cosine.
bool is_near_one(uint cosine) {
  return uintBitsToFloat(cosine) >= 1.0 - float(args.table.dim + 64) / 16777216.0;
}

vec4 unit_quad(Address vector, uint quad, bool is_halves, Wide norm) {
  return scaled_down(to_wide(load_exactly(vector, quad, is_halves)), norm.exponent) / norm.fraction;
}

/// The GLSL version of compute::cosine_from_chord, for two vectors of the given lengths.
uint cosine_from_chord(Address vector, Wide norm, Address target, Wide target_norm) {
  precise float squares = 0;
  for (uint quad = 0; 4 * quad < args.table.dim; ++quad) {
    precise const vec4 difference = unit_quad(vector, quad, kHalfRows, norm) -
                                    unit_quad(target, quad, kHalfRows && kRowTargets, target_norm);
    squares += dot(difference, difference);
  }
  const float rounding = kHalfRows ? 1.0625 / 4194304.0 : 0.0;
  return floatBitsToUint(squares <= rounding ? 1.0 : 1.0 - 0.5 * squares);
}

/// The merit for numbers of any magnitude, by one thread. NaN for a bad row.
uint wide_merit(Address vector, Place target) {
  Wide sum = kWideZero;
  Wide squares = kWideZero;
  Wide target_squares = kWideZero;
  uvec4 largest = uvec4(0);
  for (uint quad = 0; 4 * quad < args.table.dim; ++quad) {
    const uvec4 bits = load_exactly(vector, quad, kHalfRows);
    const Wide value = to_wide(bits);
    const Wide other = to_wide(load_exactly(target.vector, quad, kHalfRows && kRowTargets));
    largest = max(largest, bits & ~kSign);
    if (kIsDistance) {
      const Wide difference = add(value, Wide(-other.fraction, other.exponent));
      sum = add(sum, multiply(difference, difference));
    } else {
      sum = add(sum, multiply(value, other));
      squares = add(squares, multiply(value, value));
      target_squares = add(target_squares, multiply(other, other));
    }
  }
  if (any(greaterThanEqual(largest, uvec4(kInfinity)))) {
    return kNaN;
  }
  sum = add_up(sum);
  if (kIsDistance) {
    const Wide distance = wide_root(sum);
    return to_float(distance.fraction.x, distance.exponent.x) | kSign;
  }
  if (args.table.metric == kDot) {
    return to_float(sum.fraction.x, sum.exponent.x);
  }
  const Wide norm = wide_root(add_up(squares));
  const Wide target_norm =
      kRowTargets ? wide_root(add_up(target_squares)) : Wide(vec4(1), ivec4(0));
  const Wide lengths = multiply(norm, target_norm);
  if (lengths.fraction.x == 0) {
    return kNaN;
  }
  const uint cosine = clamp_cosine(
      to_float(quotient(sum.fraction.x, lengths.fraction.x), sum.exponent.x - lengths.exponent.x));
  return is_near_one(cosine) ? cosine_from_chord(vector, norm, target.vector, target_norm) : cosine;
}

/// The bits of the merit of the thread's row for a target, after sum_rows.
uint merit_for(Place row, float sum, Place target) {
  if (kCodes) {
    return floatBitsToUint(
        code_merit(kRowTargets ? kEuclidean : args.table.metric, sum, row, target));
  }
  if (is_sound(sum, row.norm, target.norm)) {
    if (kIsDistance) {
      return floatBitsToUint(-root(sum));
    }
    if (args.table.metric == kDot) {
      return floatBitsToUint(sum);
    }
    const float target_norm = kRowTargets ? uintBitsToFloat(target.norm) : 1.0;
    const uint cosine =
        clamp_cosine(floatBitsToUint(quotient(sum, uintBitsToFloat(row.norm) * target_norm)));
    if (!is_near_one(cosine)) {
      return cosine;
    }
  }
  return wide_merit(row.vector, target);
}

/// Computes the sums of the thread's row, which may be kNoRow, and returns its place. The whole
/// subgroup calls it.
Place score_row(uint row) {
  const bool needs_norm = !kIsDistance || (kRowTargets && args.table.metric == kDot);
  const Place place = row != kNoRow ? locate(row, needs_norm) : targets[0];
  if (subgroupAny(row != kNoRow)) {
    sum_rows(place.vector);
  }
  return place;
}

#ifndef ROW_TARGETS
/// The targets become the queries from `first` on. The last one stands in for any that are missing.
void aim_at_queries(uint first) {
  [[unroll]] for (uint target = 0; target < kTargets; ++target) {
    const uint query = min(first + target, args.queries.count - 1);
    const Address vector = args.queries.vectors + uint64_t(query) * args.queries.stride;
    targets[target] = Place(vector + (kCodes ? kTermBytes : 0), WORD(args.queries.norms, query),
                            kCodes ? uintBitsToFloat(WORD(vector, 0)) : 0.0);
  }
}
#endif

/// `sums[target]` and `targets[target]`, which stay in registers only if they are not indexed.
float pick_sum(uint target) {
  float sum = sums[0];
  [[unroll]] for (uint i = 1; i < kTargets; ++i) { sum = i == target ? sums[i] : sum; }
  return sum;
}

Place pick_target(uint target) {
  Place place = targets[0];
  [[unroll]] for (uint i = 1; i < kTargets; ++i) {
    place.vector = i == target ? targets[i].vector : place.vector;
    place.norm = i == target ? targets[i].norm : place.norm;
    place.scale = i == target ? targets[i].scale : place.scale;
  }
  return place;
}

#endif
