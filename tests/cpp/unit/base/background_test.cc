// These tests also run under Wine: see tests/portability/windows.
#include "base/background.h"

#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "base/scope_exit.h"
#include "support/held_threads.h"

#if !defined(_WIN32)
#include "support/child.h"
#endif

namespace nearfield::test {
namespace {

void yield_until(const std::function<bool()>& condition) {
  while (!condition()) {
    std::this_thread::yield();
  }
}

/// Work that goes on until it is interrupted.
struct EndlessWork {
  std::atomic<int> starts{0};
  std::atomic<int> ends{0};
  BackgroundThread thread{[this](const Interrupt& interrupt) {
    ++starts;
    const ScopeExit end([this] { ++ends; });
    yield_until([&] {
      interrupt();
      return false;
    });
  }};

  void start() {
    const int before = starts;
    thread.wake();
    yield_until([&] { return starts > before; });
  }
};

TEST(Background, WakesDuringTheWorkHaveItRunOnceMore) {
  std::atomic<int> runs{0};
  std::atomic<bool> may_end{false};
  BackgroundThread thread([&](const Interrupt& /*interrupt*/) {
    ++runs;
    yield_until([&] { return may_end.load(); });
  });
  thread.wake();
  yield_until([&] { return runs == 1; });
  thread.wake();
  thread.wake();
  may_end = true;
  yield_until([&] { return runs > 1; });
  thread.stop();
  EXPECT_EQ(runs, 2);
}

TEST(Background, NoWakeIsLostAndNoRunsOverlapEvenIfTheyThrow) {
  std::atomic<int> asked{0};
  std::atomic<int> seen{0};
  std::atomic<bool> is_running{false};
  BackgroundThread thread([&](const Interrupt& /*interrupt*/) {
    EXPECT_FALSE(is_running.exchange(true));
    seen = asked.load();
    is_running = false;
    throw std::domain_error("dropped");
  });
  std::vector<std::jthread> wakers(3);
  for (std::jthread& waker : wakers) {
    waker = std::jthread([&] {
      for (int turn = 0; turn < 100; ++turn) {
        const int own = ++asked;
        thread.wake();
        yield_until([&] { return seen >= own; });
      }
    });
  }
}

TEST(Background, StopInterruptsTheWorkWaitsForItAndIsFinal) {
  EndlessWork work;
  work.start();
  work.thread.stop();
  EXPECT_EQ(work.ends, 1);
  work.thread.wake();
  work.thread.stop();
  EXPECT_EQ(work.starts, 1);
}

TEST(Background, HeldThreadsDoNotStart) {
  EndlessWork work;
  {
    const HeldThreads held;
    work.thread.wake();
  }
  EXPECT_EQ(work.starts, 0);
  work.start();
}

#if !defined(_WIN32)
TEST(ForkedBackground, AChildNeitherWaitsForItsParentsThreadNorLacksItsOwn) {
  EndlessWork work;
  work.start();
  EXPECT_TRUE(holds_in_child([&] {
    work.thread.stop();
    return work.ends == 0;
  }));
  EXPECT_TRUE(holds_in_child([&] {
    work.start();
    work.thread.stop();
    return work.starts == 2 && work.ends == 1;
  }));
  EXPECT_EQ(work.ends, 0);
}

[[noreturn]] void exit_during_work() {
  static auto* const work = new EndlessWork;
  // Handlers run in reverse order, so this one stands for a device that is torn down.
  std::atexit([] { std::_Exit(work->ends == 1 ? 0 : 1); });
  work->start();
  std::exit(2);  // NOLINT(concurrency-mt-unsafe): that is the test.
}

TEST(ForkedBackground, TheWorkEndsBeforeTheProcessIsTornDown) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which has woken no thread yet.
  EXPECT_EXIT(exit_during_work(), ::testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace nearfield::test
