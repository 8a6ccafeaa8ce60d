// The arithmetic behind routing and reports, on made-up times.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "index/api/diagnosis.h"
#include "runtime/bandit.h"
#include "runtime/histogram.h"
#include "support/vectors.h"

namespace nearfield::test {
namespace {

using runtime::Bandit;

/// The time that these calls take, over that of always taking the quicker arm.
double regret(Bandit& bandit, const Bandit::Seconds& truth, std::size_t calls,
              std::size_t stalls_in = 0) {
  Random random(calls);
  double total = 0;
  for (std::size_t call = 0; call < calls; ++call) {
    const std::size_t arm = bandit.next().arm;
    const bool stalls = stalls_in > 0 && random.below(stalls_in) == 0;
    bandit.record(arm, truth[arm] * (stalls ? 100 : 1));
    total += truth[arm];
  }
  return total / static_cast<double>(calls) / std::min(truth[0], truth[1]);
}

TEST(Rivalries, AWrongPredictionIsCorrectedWithinAFewCalls) {
  for (const Bandit::Seconds& truth : {Bandit::Seconds{3e-5, 1e-5}, {1e-3, 1e-5}, {9, 0.5}}) {
    Bandit bandit({truth[1], 2 * truth[1]});
    static_cast<void>(regret(bandit, truth, 6));
    EXPECT_EQ(bandit.next().arm, 1U);
  }
}

TEST(Rivalries, TrialsAndStallsCostAFewPercent) {
  for (const double slower : {1.05, 1.5, 4.0, 300.0}) {
    Bandit bandit({1e-5, 1e-5 * slower});
    EXPECT_LT(regret(bandit, {1e-5, 1e-5 * slower}, 100'000), 1.03);
    EXPECT_LT(regret(bandit, {1e-5, 1e-5 * slower}, 100'000, 100), 1.08);
  }
}

TEST(Rivalries, ALoserThatBecomesQuickerIsNoticed) {
  Bandit bandit({1e-5, 5e-5});
  static_cast<void>(regret(bandit, {1e-5, 5e-5}, 100));
  static_cast<void>(regret(bandit, {1e-5, 2e-6}, 700));
  EXPECT_LT(regret(bandit, {1e-5, 2e-6}, 10'000), 1.03);
}

TEST(Histograms, QuantilesAreWithinSevenPercent) {
  for (const std::uint64_t unit : {std::uint64_t{1}, std::uint64_t{977}, UINT64_MAX / 1'000}) {
    runtime::Histogram histogram;
    EXPECT_EQ(histogram.quantile(0.5), 0);
    for (std::uint64_t value = 1; value <= 1'000; ++value) {
      histogram.add(value * unit);
    }
    for (const double share : {0.5, 0.9, 0.99}) {
      EXPECT_NEAR(histogram.quantile(share) / static_cast<double>(unit), share * 1'000, share * 70);
    }
  }
}

TEST(Diagnoses, FollowFromTheTimes) {
  const auto diagnosed = [](double scan, double read, Method method) {
    Measurement measured{.search_seconds = scan + 1e-5,
                         .scan_seconds = scan,
                         .read_seconds = read,
                         .bytes = 1'000,
                         .launch_seconds = 1e-5};
    index::diagnose(measured, {method, Storage::kF32, false, false});
    return measured;
  };
  EXPECT_EQ(diagnosed(1.2e-5, 1.1e-5, Method::kScan).bottleneck, Bottleneck::kLaunch);
  EXPECT_EQ(diagnosed(1e-3, 0.9e-3, Method::kScan).bottleneck, Bottleneck::kMemory);
  EXPECT_EQ(diagnosed(1e-3, 0.1e-3, Method::kScan).bottleneck, Bottleneck::kCompute);
  EXPECT_NE(diagnosed(1e-3, 0.9e-3, Method::kScan).advice.find("90%"), std::string::npos);
  EXPECT_EQ(diagnosed(1e-3, 0.1e-3, Method::kWalk).bottleneck, Bottleneck::kMemory);
  EXPECT_EQ(diagnosed(1e-3, 0.1e-3, Method::kWalk).bandwidth, 0);
}

}  // namespace
}  // namespace nearfield::test
