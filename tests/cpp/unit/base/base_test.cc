#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <cstdint>
#include <stdexcept>
#include <thread>
#include <vector>

#include "base/cancellation.h"
#include "base/elements.h"
#include "base/process.h"
#include "support/child.h"
#include "support/errors.h"

namespace nearfield::test {
namespace {

TEST(Names, RoundTripAndListTheChoicesWhenUnknown) {
  EXPECT_EQ(to_string(Metric::kEuclidean), "euclidean");
  EXPECT_EQ(from_string<Metric>("dot"), Metric::kDot);
  EXPECT_EQ(from_string<Storage>(to_string(Storage::kF16)), Storage::kF16);
  EXPECT_EQ(from_string<Output>(to_string(Output::kDevice)), Output::kDevice);
  EXPECT_ERROR(from_string<Metric>("l2"), .says = {"metric", "l2", "cosine", "dot", "euclidean"});
}

TEST(MatrixViews, ASliceKeepsTheStridesAndStaysInside) {
  const std::vector<std::int16_t> values{1, 2, 3, 4, 5, 6};
  const MatrixView matrix = MatrixView::of(values.data(), 3, 2);
  EXPECT_EQ(elements_of(matrix.slice(1, 2)).real(1, 0), 5);
  EXPECT_EQ(matrix.slice(3, 0).rows, 0U);
  EXPECT_ERROR(matrix.slice(2, 2), .says = {"3 rows"});
  EXPECT_ERROR(matrix.slice(1, SIZE_MAX), .says = {"3 rows"});
}

TEST(MatrixViews, AHugeUnsignedNumberIsNeverReadAsMinusOne) {
  const std::vector<std::uint64_t> values{UINT64_MAX};
  EXPECT_EQ(elements_of(MatrixView::of(values)).integer(0), INT64_MAX);
  EXPECT_EQ(elements_of(MatrixView::of(values)).real(0, 0), 0x1p64F);
}

TEST(Cancellations, ThrowOnlyOnceTheTimeoutHasPassed) {
  const Interrupt none;
  EXPECT_ERROR(Cancellation(Timeout(0), none).check(), .code = ErrorCode::kTimeout);
  EXPECT_NO_THROW(Cancellation(Timeout(INFINITY), none).check());
  EXPECT_ERROR(Cancellation(Timeout(NAN), none), .says = {"timeout"});
}

TEST(Cancellations, PassOnWhatTheInterruptThrows) {
  const Interrupt interrupt = [] { throw std::range_error("stop"); };
  Cancellation cancellation({}, interrupt);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_THROW(cancellation.check(), std::range_error);
}

TEST(ForkedChild, GetsItsOwnInstanceOfWhatIsKeptPerProcess) {
  struct Counter {
    int value = 0;
  };
  per_process<Counter>().value = 7;
  EXPECT_TRUE(holds_in_child([] { return per_process<Counter>().value == 0; }));
  EXPECT_EQ(per_process<Counter>().value, 7);
}

}  // namespace
}  // namespace nearfield::test
