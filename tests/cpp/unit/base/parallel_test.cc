#include "base/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/child.h"
#include "support/errors.h"

namespace nearfield::test {
namespace {

using Body = std::function<void(std::size_t task, std::size_t worker)>;

/// Has four threads on any machine.
class ParallelFor : public ::testing::Test {
 protected:
  void SetUp() override { set_thread_count(4); }
  void TearDown() override { set_thread_count(0); }

  static void run(std::size_t tasks, std::size_t workers, const Body& body) {
    Cancellation never;
    parallel_for(tasks, workers, never, body);
  }

  /// Ends only if four tasks run at once.
  static bool meets_on_four_threads() {
    std::latch meeting(4);
    run(4, 4, [&](std::size_t /*task*/, std::size_t /*worker*/) { meeting.arrive_and_wait(); });
    return meeting.try_wait();
  }
};

TEST_F(ParallelFor, RunsEachTaskOnceAndGivesNoWorkerTwoAtATime) {
  for (const std::size_t tasks : {0, 1, 2, 5'000}) {
    std::vector<int> runs(tasks);
    std::vector<std::atomic<bool>> is_busy(3);
    run(tasks, 3, [&](std::size_t task, std::size_t worker) {
      EXPECT_FALSE(is_busy.at(worker).exchange(true));
      ++runs[task];
      is_busy.at(worker) = false;
    });
    EXPECT_EQ(runs, std::vector(tasks, 1));
  }
}

TEST_F(ParallelFor, UsesAsManyThreadsAsItIsAllowed) {
  EXPECT_TRUE(meets_on_four_threads());
  const std::thread::id caller = std::this_thread::get_id();
  run(100, 1, [&](std::size_t /*task*/, std::size_t /*worker*/) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
  });
}

TEST_F(ParallelFor, RethrowsOnceTheRunningTasksHaveEndedAndStartsNoMore) {
  std::atomic<int> running = 0;
  const Body body = [&](std::size_t task, std::size_t /*worker*/) {
    if (task == 20) {
      throw std::range_error("task 20");
    }
    ++running;
    std::this_thread::yield();
    --running;
  };
  EXPECT_THROW(run(std::size_t{1} << 50, 4, body), std::range_error);
  EXPECT_EQ(running, 0);
}

TEST_F(ParallelFor, StopsWhenItIsCancelled) {
  const Interrupt none;
  Cancellation passed(Timeout(0), none);
  EXPECT_ERROR(parallel_for(std::size_t{1} << 50, 4, passed, [](auto... /*indices*/) {}),
               .code = ErrorCode::kTimeout);
}

TEST_F(ParallelFor, MayBeNestedAndCalledFromManyThreads) {
  std::atomic<std::size_t> total = 0;
  {
    std::vector<std::jthread> callers(16);
    for (std::jthread& caller : callers) {
      caller = std::jthread([&] {
        run(10, 4, [&](auto... /*indices*/) { run(10, 4, [&](auto... /*indices*/) { ++total; }); });
      });
    }
  }
  EXPECT_EQ(total, 1'600U);
}

/// A suite apart, since ThreadSanitizer cannot follow a fork.
using ForkedPool = ParallelFor;

TEST_F(ForkedPool, HasThreadsAgain) {
  ASSERT_TRUE(meets_on_four_threads());
  EXPECT_TRUE(holds_in_child([] {
    set_thread_count(4);
    return meets_on_four_threads();
  }));
}

}  // namespace
}  // namespace nearfield::test
