// The Throttle, against simulated work and a simulated clock.
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>
#include <vector>

#include "collection/engine/backlog.h"

namespace nearfield::collection {
namespace {

/// Writers that never pause, and work that takes all that is waiting as one batch.
class Race {
 public:
  static constexpr double kRecordsPerPressure = 1'000;
  static constexpr double kTick = 0.001;  ///< In seconds. A write takes one.

  struct Writer {
    std::size_t batch;
    double waited = 0;
    double longest_wait = 0;
    std::size_t writes = 0;
  };

  /// The work gets through `pace` records a second.
  Race(double pace, std::vector<Writer> own_writers)
      : writers(std::move(own_writers)), pace_(pace) {}

  /// Returns the highest pressure.
  double run(double seconds) {
    double peak = 0;
    for (int tick = 0; tick * kTick < seconds; ++tick) {
      now_ += std::chrono::milliseconds(1);
      work();
      for (Writer& writer : writers) {
        try_writing(writer);
      }
      peak = std::max(peak, pressure());
    }
    return peak;
  }

  std::vector<Writer> writers;

 private:
  [[nodiscard]] double pressure() const { return waiting_ / kRecordsPerPressure; }

  void work() {
    done_ += pace_ * kTick;
    if (done_ >= batch_) {
      waiting_ -= batch_;
      throttle_.note(pressure(), 1 / kRecordsPerPressure, now_);
      batch_ = waiting_;
      done_ = 0;
    }
  }

  void try_writing(Writer& writer) {
    if (writer.waited < throttle_.delay_for(writer.batch, now_).count()) {
      writer.waited += kTick;
      writer.longest_wait = std::max(writer.longest_wait, writer.waited);
      return;
    }
    writer.waited = 0;
    ++writer.writes;
    waiting_ += static_cast<double>(writer.batch);
    throttle_.note(pressure(), 1 / kRecordsPerPressure, now_);
  }

  double pace_;
  double waiting_ = 0;
  double batch_ = 0;
  double done_ = 0;
  Throttle throttle_;
  Throttle::Clock::time_point now_;
};

TEST(Throttling, AWriterThatTheWorkKeepsUpWithNeverWaits) {
  Race race(50'000, {{.batch = 10}});
  EXPECT_LT(race.run(10), 1);
  EXPECT_EQ(race.writers[0].longest_wait, 0);
}

TEST(Throttling, PressureLevelsOffAndWritesGoAtThePaceOfTheWork) {
  for (const std::size_t batch : {10, 50, 200}) {
    SCOPED_TRACE(batch);
    constexpr double kPace = 2'000;
    Race race(kPace, {{.batch = batch}});
    EXPECT_LT(race.run(20), 6);
    race.writers[0].writes = 0;
    EXPECT_LT(race.run(100), 3.5);
    EXPECT_NEAR(static_cast<double>(race.writers[0].writes * batch) / 100, kPace, kPace / 20);
    EXPECT_LT(race.writers[0].longest_wait, 0.5);
  }
}

TEST(Throttling, ASmallWriterIsNotStarvedByALargeOne) {
  Race race(2'000, {{.batch = 500}, {.batch = 1}});
  EXPECT_LT(race.run(60), 8);
  EXPECT_GT(race.writers[1].writes, 50 * race.writers[0].writes);
  EXPECT_LT(race.writers[1].longest_wait, 0.02);
}

TEST(Throttling, WritesGoOnWhileTheWorkIsStuck) {
  Race race(0, {{.batch = 10}});
  race.run(100);
  race.writers[0].writes = 0;
  race.run(100);
  EXPECT_GT(race.writers[0].writes, 100U);
  EXPECT_LT(race.writers[0].longest_wait, 1);
}

TEST(Throttling, TheDelayEndsWhenNoWorkIsDue) {
  Throttle throttle;
  const Throttle::Clock::time_point start;
  const Throttle::Clock::time_point later = start + std::chrono::seconds(1);
  throttle.note(1, 0.01, start);
  throttle.note(2, 0.01, later);
  EXPECT_GT(throttle.delay_for(1, later).count(), 0);
  throttle.note(0, 0.01, later);
  EXPECT_EQ(throttle.delay_for(1'000, later).count(), 0);
}

}  // namespace
}  // namespace nearfield::collection
