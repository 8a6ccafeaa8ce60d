#include "base/half.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <limits>

namespace nearfield::test {
namespace {

constexpr std::uint16_t kInfiniteBits = 0x7C00;
constexpr std::uint16_t kSignBit = 0x8000;

/// The value of a positive Half by its definition. Infinity's bits give the next power of two.
float value_of(std::uint16_t bits) {
  const int exponent = bits >> 10;
  const int fraction = bits & 0x3FF;
  return exponent == 0 ? std::ldexp(static_cast<float>(fraction), -24)
                       : std::ldexp(static_cast<float>(1'024 + fraction), exponent - 25);
}

TEST(HalfConversion, EveryFiniteValueConvertsExactlyBothWays) {
  for (std::uint16_t bits = 0; bits < kInfiniteBits; ++bits) {
    const auto negative = static_cast<std::uint16_t>(bits | kSignBit);
    ASSERT_EQ(to_float(Half{bits}), value_of(bits));
    ASSERT_EQ(bits_as<std::uint32_t>(to_float(Half{negative})),
              bits_as<std::uint32_t>(-value_of(bits)));
    ASSERT_EQ(to_half(value_of(bits)).bits, bits);
    ASSERT_EQ(to_half(-value_of(bits)).bits, negative);
  }
}

TEST(HalfConversion, EveryMidpointRoundsToEvenAndItsNeighborsToTheNearest) {
  for (std::uint16_t lower = 0; lower < kInfiniteBits; ++lower) {
    const auto upper = static_cast<std::uint16_t>(lower + 1);
    const float middle = (value_of(lower) + value_of(upper)) / 2;
    ASSERT_EQ(to_half(std::nextafter(middle, 0.0F)).bits, lower);
    ASSERT_EQ(to_half(middle).bits, lower % 2 == 0 ? lower : upper);
    ASSERT_EQ(to_half(std::nextafter(middle, INFINITY)).bits, upper);
  }
}

TEST(HalfConversion, InfinityAndEveryNanSurvive) {
  EXPECT_EQ(to_float(Half{kInfiniteBits}), INFINITY);
  EXPECT_EQ(to_half(-INFINITY).bits, kInfiniteBits | kSignBit);
  EXPECT_EQ(to_half(std::numeric_limits<float>::max()).bits, kInfiniteBits);
  for (std::uint16_t bits = kInfiniteBits + 1; bits < kSignBit; ++bits) {
    ASSERT_TRUE(std::isnan(to_float(Half{bits})));
  }
  EXPECT_TRUE(std::isnan(to_float(to_half(bits_as<float>(0x7F80'0001U)))));
}

}  // namespace
}  // namespace nearfield::test
