// A team measures a row and scales it to unit length, about as precisely as compute/encoding.h does
// in float64. Each lane takes every kTeam-th *quad* of four elements.
#ifndef NEARFIELD_LENGTHS_GLSL
#define NEARFIELD_LENGTHS_GLSL

#include "elements.glsl"

struct Values {
  Address data;
  int64_t stride;
  uint type;
  uint dim;
};

/// Zeros follow the end of the row.
uvec4 load_quad(Values values, uint quad) {
  uvec4 bits;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint col = min(4 * quad + i, values.dim - 1);
    const uint value = load_float(values.data + uint64_t(col * values.stride), values.type);
    bits[i] = 4 * quad + i < values.dim ? value : 0;
  }
  return bits;
}

/// The bits of the greatest magnitude.
uint find_largest(Values values) {
  uvec4 own = uvec4(0);
  for (uint quad = lane_index(); 4 * quad < values.dim; quad += kTeam) {
    own = max(own, load_quad(values, quad) & ~kSign);
  }
  uint largest = max(max(own.x, own.y), max(own.z, own.w));
  [[unroll]] for (uint distance = kTeam / 2; distance > 0; distance /= 2) {
    largest = max(largest, subgroupShuffleXor(largest, distance));
  }
  return largest;
}

/// A sum of squares of values that are divided by 2^exponent, so that it stays in range.
struct Squares {
  Pair sum;
  int exponent;
};

Squares no_squares(uint largest) {
  return Squares(Pair(vec4(0), vec4(0)), to_wide(uvec4(largest)).exponent.x);
}

void add_squares(inout Squares squares, uvec4 bits) {
  const Pair value = Pair(scaled_down(to_wide(bits), ivec4(squares.exponent)), vec4(0));
  squares.sum = add(squares.sum, multiply(value, value));
}

/// Every lane gets the team's sum.
void gather_squares(inout Squares squares) {
  Pair sum = squares.sum;
  sum = add(sum, Pair(sum.high.yxwz, sum.low.yxwz));
  sum = add(sum, Pair(sum.high.zwxy, sum.low.zwxy));
  [[unroll]] for (uint distance = kTeam / 2; distance > 0; distance /= 2) {
    sum = add(sum, Pair(vec4(subgroupShuffleXor(sum.high.x, distance)),
                        vec4(subgroupShuffleXor(sum.low.x, distance))));
  }
  squares.sum = sum;
}

uint length_of(Squares squares) {
  const float scaled = multiply(squares.sum, inverse_root(squares.sum)).high.x;
  return squares.sum.high.x > 0 ? to_float(scaled, squares.exponent) : 0;
}

/// factor * 2^exponent.
struct Scale {
  Pair factor;
  int exponent;
};

/// The scale that brings a row to unit length; 1 for a row of zeros.
Scale unit_scale(Values values, uint largest) {
  Squares squares = no_squares(largest);
  for (uint quad = lane_index(); 4 * quad < values.dim; quad += kTeam) {
    add_squares(squares, load_quad(values, quad));
  }
  gather_squares(squares);
  if (largest == 0) {
    return Scale(Pair(vec4(1), vec4(0)), 0);
  }
  return Scale(inverse_root(squares.sum), -squares.exponent);
}

uvec4 apply(Scale scale, uvec4 bits) {
  const Wide value = to_wide(bits & ~kSign);
  const vec4 product = multiply(Pair(value.fraction, vec4(0)), scale.factor).high;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    bits[i] = bits[i] & kSign | to_float(product[i], value.exponent[i] + scale.exponent);
  }
  return bits;
}

#endif
