#include "compute/ranking.h"

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace nearfield::test {
namespace {

using compute::kInfinity;
using compute::make_key;

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr std::array kAscending{-kInfinity, -kLargest, -1.0F,    -1e-45F,  0.0F,
                                1e-45F,     1.0F,      kLargest, kInfinity};
constexpr std::uint32_t kLastRow = compute::kNoRow - 1;

TEST(Keys, OrderByMeritAndThenByLowerRow) {
  for (std::size_t index = 1; index < kAscending.size(); ++index) {
    EXPECT_GT(make_key(kAscending.at(index), kLastRow), make_key(kAscending.at(index - 1), 0));
  }
  EXPECT_GT(make_key(2, 6), make_key(2, 7));
  EXPECT_EQ(make_key(-0.0F, 3), make_key(0.0F, 3));
  EXPECT_GT(make_key(-kInfinity, kLastRow), compute::kNoKey);
}

TEST(Keys, GiveBackTheirMeritAndRow) {
  for (const float merit : kAscending) {
    EXPECT_EQ(compute::merit_of(make_key(merit, kLastRow)), merit);
    EXPECT_EQ(compute::row_of(make_key(merit, kLastRow)), kLastRow);
  }
}

TEST(Keys, AFloorIsBeatenByExactlyTheRowsThatReachIt) {
  EXPECT_GT(make_key(1, kLastRow), compute::floor_key(1));
  EXPECT_LT(make_key(1 - 0x1p-24F, 0), compute::floor_key(1));
}

TEST(Keys, ADistanceOfZeroIsPositive) {
  EXPECT_EQ(bits_as<std::uint32_t>(compute::flip_if(true, 0)), 0U);
}

TEST(RowLists, FindExactlyTheirMembers) {
  const std::array<std::uint32_t, 6> list{1, 4, 4, 6, 9, compute::kNoRow};
  for (std::uint32_t row = 0; row < 12; ++row) {
    EXPECT_EQ(compute::is_listed(list.data(), list.data() + list.size(), row),
              row == 1 || row == 4 || row == 6 || row == 9);
    EXPECT_FALSE(compute::is_listed(list.data(), list.data(), row));
  }
}

}  // namespace
}  // namespace nearfield::test
