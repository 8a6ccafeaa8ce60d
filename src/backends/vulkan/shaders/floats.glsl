// Arithmetic that a device may not have: conversions that round to nearest, floats of any
// magnitude, and floats of twice the precision. Most of it works on four numbers at once.
#ifndef NEARFIELD_FLOATS_GLSL
#define NEARFIELD_FLOATS_GLSL

/// The bits of digits * 2^exponent in a format of IEEE 754, rounded to nearest, ties to even.
uint round_to_format(uint64_t digits, int exponent, int fraction_bits, int bias) {
  const int top = high_word(digits) != 0 ? 32 + findMSB(high_word(digits)) : findMSB(uint(digits));
  const int biased = clamp(top + exponent + bias, 1, 2 * bias + 1);
  const int dropped = clamp(biased - bias - fraction_bits - exponent, -63, 63);
  uint64_t kept = digits << max(-dropped, 0) >> max(dropped, 0);
  if (dropped > 0) {
    const uint64_t rest = digits << (64 - dropped);
    kept += uint64_t((rest | (kept & 1)) > uint64_t(kSign) << 32);
  }
  // The leading digit of a normal number adds one to the exponent.
  const uint bits = (uint(biased - 1) << fraction_bits) + uint(kept);
  return digits == 0 ? 0 : (biased > 2 * bias ? uint(biased) << fraction_bits : bits);
}

uint round_to_float(uint64_t digits, int exponent) {
  return round_to_format(digits, exponent, 23, 127);
}

/// For a finite float.
uint round_to_half(uint bits) {
  const int biased = int(bits >> 23 & 0xFF);
  const uint digits = (bits & 0x7FFFFF) | (biased != 0 ? 0x800000 : 0);
  return (bits & kSign) >> 16 | round_to_format(digits, max(biased, 1) - 150, 10, 15);
}

uvec4 widen_halves(uvec4 halves) {
  const uvec4 magnitude = halves & 0x7FFF;
  const uvec4 subnormal = floatBitsToUint(vec4(magnitude) / 16777216.0);
  const uvec4 rebias =
      mix(uvec4(127 - 15), uvec4(255 - 31), greaterThanEqual(magnitude, uvec4(0x7C00)));
  const uvec4 normal = (magnitude << 13) + (rebias << 23);
  return (halves & 0x8000) << 16 | mix(normal, subnormal, lessThan(magnitude, uvec4(0x400)));
}

/// 2^exponent, or 0 where that is too small to be a normal float.
vec4 power_of_two(ivec4 exponent) { return intBitsToFloat(max(exponent + 127, 0) << 23); }

/// fraction * 2^exponent, where the fraction is 0 or has a magnitude from 1 up to 2.
struct Wide {
  vec4 fraction;
  ivec4 exponent;
};

const int kExponentOfZero = -10000;
const Wide kWideZero = Wide(vec4(0), ivec4(kExponentOfZero));

/// value * 2^exponent.
Wide make_wide(vec4 value, ivec4 exponent) {
  const uvec4 bits = floatBitsToUint(value);
  const ivec4 biased = ivec4(bits >> 23 & 0xFF);
  const bvec4 is_zero = equal(biased, ivec4(0));
  return Wide(uintBitsToFloat(mix(bits & 0x807FFFFFu | 0x3F800000u, bits & kSign, is_zero)),
              mix(exponent + biased - 127, kWideZero.exponent, is_zero));
}

/// Converts the bits of finite floats.
Wide to_wide(uvec4 bits) {
  const uvec4 biased = bits >> 23 & 0xFF;
  const vec4 digits = vec4(bits & 0x7FFFFF | min(biased, 1) << 23);
  return make_wide(uintBitsToFloat(floatBitsToUint(digits) | bits & kSign),
                   ivec4(max(biased, 1)) - 150);
}

/// The bits of value * 2^exponent.
uint to_float(float value, int exponent) {
  const uint bits = floatBitsToUint(value);
  const int biased = int(bits >> 23 & 0xFF);
  const uint digits = biased != 0 ? bits & 0x7FFFFF | 0x800000 : 0;
  return bits & kSign | round_to_float(digits, exponent + biased - 150);
}

/// value / 2^exponent.
vec4 scaled_down(Wide value, ivec4 exponent) {
  return value.fraction * power_of_two(value.exponent - exponent);
}

Wide add(Wide left, Wide right) {
  const ivec4 exponent = max(left.exponent, right.exponent);
  precise const vec4 sum = scaled_down(left, exponent) + scaled_down(right, exponent);
  return make_wide(sum, exponent);
}

Wide multiply(Wide left, Wide right) {
  precise const vec4 product = left.fraction * right.fraction;
  return make_wide(product, left.exponent + right.exponent);
}

/// All four numbers become their sum.
Wide add_up(Wide value) {
  value = add(value, Wide(value.fraction.yxwz, value.exponent.yxwz));
  return add(value, Wide(value.fraction.zwxy, value.exponent.zwxy));
}

/// A double-float: high + low, where high is that sum rounded to a float (Dekker, 1971).
struct Pair {
  vec4 high;
  vec4 low;
};

/// `larger` must not have a lower exponent than `smaller`.
Pair make_pair(vec4 larger, vec4 smaller) {
  precise const vec4 high = larger + smaller;
  precise const vec4 low = smaller - (high - larger);
  return Pair(high, low);
}

/// The rounding error of left * right. Each is split into halves of twelve bits, which multiply
/// exactly.
vec4 product_error(vec4 left, vec4 right) {
  const vec4 left_high = uintBitsToFloat(floatBitsToUint(left) & 0xFFFFF000u);
  const vec4 right_high = uintBitsToFloat(floatBitsToUint(right) & 0xFFFFF000u);
  precise const vec4 left_low = left - left_high;
  precise const vec4 right_low = right - right_high;
  precise const vec4 error = left_high * right_high - left * right + left_high * right_low +
                             left_low * right_high + left_low * right_low;
  return error;
}

Pair multiply(Pair left, Pair right) {
  precise const vec4 high = left.high * right.high;
  precise const vec4 low =
      product_error(left.high, right.high) + (left.high * right.low + left.low * right.high);
  return make_pair(high, low);
}

/// Both numbers must have the same sign.
Pair add(Pair left, Pair right) {
  const Pair sum = make_pair(max(left.high, right.high), min(left.high, right.high));
  precise const vec4 low = sum.low + (left.low + right.low);
  return make_pair(sum.high, low);
}

Pair inverse_root(Pair value) {
  const Pair guess = Pair(inversesqrt(value.high), vec4(0));
  const Pair one = multiply(multiply(value, guess), guess);
  precise const vec4 miss = (1.0 - one.high) - one.low;
  return make_pair(guess.high, guess.high * miss * (0.5 + 0.375 * miss));
}

/// Division and square root with a correction step, since a device's own may be off by several
/// units in the last place.
float quotient(float dividend, float divisor) {
  const float guess = dividend / divisor;
  precise const float rest =
      dividend - guess * divisor - product_error(vec4(guess), vec4(divisor)).x;
  precise const float result = guess + rest / divisor;
  return result;
}

float root(float square) {
  const float guess = sqrt(square);
  precise const float rest = square - guess * guess - product_error(vec4(guess), vec4(guess)).x;
  precise const float result = guess + 0.5 * rest / guess;
  return result;
}

#endif
