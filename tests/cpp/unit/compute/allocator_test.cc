#include "compute/allocator.h"

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>

#include "compute/workspace.h"
#include "support/errors.h"
#include "unit/fake_source.h"

namespace nearfield::test {
namespace {

using compute::Allocator;
using compute::Buffer;
using compute::MemoryKind;
using compute::Workspace;

constexpr std::size_t kMebibyte = std::size_t{1} << 20;

TEST(Allocators, RoundUpByAtMostAnEighthAndOnlyOnce) {
  for (std::size_t size = 0; size < 100 * kMebibyte; size += size / 7 + 1) {
    const std::size_t rounded = Allocator::rounded(size);
    EXPECT_GE(rounded, size);
    EXPECT_LE(rounded, size + size / 8 + 256);
    EXPECT_EQ(Allocator::rounded(rounded), rounded);
  }
}

TEST(Allocators, CountBytesUntilTheLastSliceIsGone) {
  FakeSource source;
  Allocator allocator(source);
  Buffer slice = allocator.allocate(1'000).slice(10, 20);
  const Buffer staging = allocator.allocate(1, MemoryKind::kStaging);
  EXPECT_EQ(slice.size(), 20U);
  EXPECT_EQ(slice.allocated(), 1'024U);
  EXPECT_EQ(allocator.stats(MemoryKind::kDevice).in_use, 1'024U);
  EXPECT_EQ(allocator.stats(MemoryKind::kStaging).in_use, 256U);

  slice = {};
  EXPECT_EQ(allocator.stats(MemoryKind::kDevice).in_use, 0U);
  EXPECT_EQ(allocator.stats(MemoryKind::kDevice).peak, 1'024U);
  allocator.reset_peak();
  EXPECT_EQ(allocator.stats(MemoryKind::kDevice).peak, 0U);
}

TEST(Allocators, ReuseMemoryOnlyAfterAFenceThatFollowsItsDrop) {
  FakeSource source;
  Allocator allocator(source);
  const std::byte* dropped = allocator.allocate(1'000).address();
  source.pass_fences();
  const Buffer first = allocator.allocate(1'000);
  const Buffer second = allocator.allocate(1'000);
  EXPECT_NE(first.address(), dropped);
  EXPECT_NE(second.address(), dropped);

  source.pass_fences();
  EXPECT_NE(allocator.allocate(1'000, MemoryKind::kStaging).address(), dropped);
  EXPECT_EQ(allocator.allocate(1'010).address(), dropped);
}

TEST(Allocators, ASteadyLoopStopsGoingToTheBackEnd) {
  FakeSource source;
  Allocator allocator(source);
  for (int round = 0; round < 100; ++round) {
    const Buffer buffer = allocator.allocate(1'000);
    source.pass_fences();
  }
  EXPECT_EQ(allocator.stats(MemoryKind::kDevice).requests, 100U);
  EXPECT_LE(allocator.stats(MemoryKind::kDevice).acquisitions, 3U);
}

TEST(Allocators, KeepNothingLargeAndNothingOfASynchronousDevice) {
  for (const bool is_asynchronous : {true, false}) {
    FakeSource source(is_asynchronous);
    Allocator allocator(source);
    EXPECT_TRUE(allocator.allocate(is_asynchronous ? 100 * kMebibyte : 100));
    EXPECT_EQ(source.outstanding(), 0U);
  }
}

TEST(Allocators, ReuseLargeMemoryThatRecurs) {
  FakeSource source;
  Allocator allocator(source);
  for (int round = 0; round < 10; ++round) {
    const Buffer buffer = allocator.allocate(100 * kMebibyte, compute::Purpose::kResults);
    source.pass_fences();
  }
  EXPECT_LE(allocator.stats(MemoryKind::kDevice).acquisitions, 3U);
}

TEST(Allocators, KeepABoundedPoolThatTrimEmpties) {
  FakeSource source;
  Allocator allocator(source);
  for (int round = 0; round < 100; ++round) {
    EXPECT_TRUE(allocator.allocate(20 * kMebibyte));
    EXPECT_LE(source.outstanding(), 256 * kMebibyte);
  }
  EXPECT_GT(source.outstanding(), 0U);
  allocator.trim();
  EXPECT_EQ(source.outstanding(), 0U);
}

TEST(Allocators, EmptyTheirPoolBeforeTheyGiveUp) {
  FakeSource source(true, 3 * kMebibyte);
  Allocator allocator(source);
  EXPECT_TRUE(allocator.allocate(2 * kMebibyte));
  const Buffer all = allocator.allocate(3 * kMebibyte);
  EXPECT_ERROR(allocator.allocate(1), .code = ErrorCode::kOutOfMemory);
  EXPECT_ERROR(allocator.allocate(SIZE_MAX), .code = ErrorCode::kOutOfMemory);
  EXPECT_EQ(allocator.stats(MemoryKind::kDevice).in_use, 3 * kMebibyte);
}

TEST(Workspaces, GiveAlignedPiecesThatAScopeFrees) {
  FakeSource source;
  Allocator allocator(source);
  Workspace workspace(allocator, MemoryKind::kDevice);
  const Buffer kept = workspace.take<float>(3);
  const auto take_in_scope = [&] {
    const Workspace::Scope scope(workspace);
    return workspace.take(100).address();
  };
  const std::byte* next = take_in_scope();
  EXPECT_EQ(kept.size(), 12U);
  EXPECT_GE(next, kept.address() + kept.size());
  EXPECT_EQ((next - kept.address()) % 64, 0);
  EXPECT_EQ(take_in_scope(), next);
}

TEST(Workspaces, AllocateNothingForACallThatTheyHaveSeen) {
  FakeSource source;
  Allocator allocator(source);
  Workspace workspace(allocator, MemoryKind::kDevice);
  const auto requests_after_call = [&] {
    const Workspace::Scope scope(workspace);
    for (const std::size_t size : {std::size_t{10}, kMebibyte, 5 * kMebibyte, std::size_t{10}}) {
      EXPECT_EQ(workspace.take(size).size(), size);
    }
    return allocator.stats(MemoryKind::kDevice).requests;
  };
  const std::size_t warm = requests_after_call();
  EXPECT_EQ(requests_after_call(), warm);
  EXPECT_EQ(workspace.size(), allocator.stats(MemoryKind::kDevice).in_use);
}

TEST(Workspaces, PiecesOutliveGrowthAndRelease) {
  FakeSource source(false);
  Allocator allocator(source);
  Workspace workspace(allocator, MemoryKind::kDevice);
  const Buffer early = workspace.take(10);
  const Buffer late = workspace.take(kMebibyte);
  workspace.release();
  EXPECT_EQ(workspace.size(), 0U);
  EXPECT_EQ(source.outstanding(), early.allocated() + late.allocated());
}

TEST(Workspaces, StayUsableAfterRunningOutOfMemory) {
  FakeSource source(false, kMebibyte);
  Allocator allocator(source);
  Workspace workspace(allocator, MemoryKind::kDevice);
  EXPECT_ERROR(workspace.take(2 * kMebibyte), .code = ErrorCode::kOutOfMemory);
  EXPECT_EQ(workspace.take(10).size(), 10U);
}

}  // namespace
}  // namespace nearfield::test
