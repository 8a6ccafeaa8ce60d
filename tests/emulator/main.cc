// Runs the conformance suite on an emulated GPU. Compiled once for each warp width.
#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "backends/gpu/backend.h"
#include "emulator/chance.h"
#include "emulator/device.h"
#include "runtime/registry.h"
#include "support/child.h"
#include "support/device_test.h"
#include "support/devices.h"

namespace nearfield {
namespace {

test::Variant tuned(const std::string& id, const gpu::Tuning& tuning) {
  return {.id = id, .make = [=] { return gpu::make_device(0, id, tuning); }, .is_emulated = true};
}

/// Seeds the emulator by each test's name, and by --gtest_random_seed if that is given.
class Seeder : public ::testing::EmptyTestEventListener {
  void OnTestStart(const ::testing::TestInfo& test) override {
    emulator::reseed(std::hash<std::string>()(test.name()) + GTEST_FLAG_GET(random_seed));
  }
};

TEST(Discovery, NamesTheGpuAndTellsAForkedChildWhyItHasNone) {
  const compute::Discovery found = gpu::discover();
  ASSERT_EQ(found.devices.size(), 1U);
  EXPECT_EQ(found.devices.front()->id(), "emulator:0");
  EXPECT_EQ(found.reason, "");
  EXPECT_TRUE(test::holds_in_child([] {
    const compute::Discovery inherited = gpu::discover();
    return inherited.devices.empty() && inherited.reason.find("spawn") != std::string::npos;
  }));
}

TEST(Watchdog, ScansAreCutAndGiveTheSameBits) {
  runtime::add_device(gpu::make_device(0, "whole", {.least_prefilter_work = 0}));
  runtime::add_device(
      gpu::make_device(0, "cut", {.least_prefilter_work = 0, .launch_seconds = 1e-9}));
  const auto expect_cut = [](const std::string& kernel, std::size_t rows, std::size_t count,
                             std::size_t k) {
    const test::Vectors queries = test::Random(1).vectors(count, 4);
    std::vector<Neighbors> found;
    std::vector<std::size_t> launches;
    for (const char* id : {"whole", "cut"}) {
      const Corpus corpus(test::Random(2).vectors(rows, 4).view(), {.device = id});
      found.push_back(corpus.search(queries.view(), k));
      for (const KernelReport& report :
           corpus.searcher().measure(queries.view(), k, {.repeats = 1}).kernels) {
        if (report.name == kernel) {
          launches.push_back(report.launches);
        }
      }
    }
    EXPECT_TRUE(test::is_part_of(found[1], found[0])) << kernel;
    EXPECT_LT(launches.at(0), launches.at(1)) << kernel;
  };
  expect_cut("direct_scan", 100, 2, 5);
  expect_cut("filter", 600, 6, 5);
  expect_cut("score", 1100, 2, 1100);
}

}  // namespace

gpu::platform::Capabilities emulator::emulated_device() {
  // The shared memory of an Ada GPU, and the least of any: that of Turing and of AMD's.
  constexpr std::size_t kKibibytes = NEARFIELD_EMULATED_LANES == 32 ? 99 : 64;
  return {.location = Location::cuda(),
          .multiprocessors = 3,
          .warp_size = NEARFIELD_EMULATED_LANES,
          .shared_memory = kKibibytes << 10,
          .has_unified_memory = NEARFIELD_EMULATED_LANES == 64};
}

std::vector<test::Variant> test::variants() {
  return {tuned("emulator", {.least_prefilter_work = 0, .always_reads_sketches = true}),
          tuned("emulator-cramped", {.least_prefilter_work = 0,
                                     .always_reads_sketches = true,
                                     .list_capacity = 256,
                                     .scratch_bytes = 32U << 10,
                                     .groups_per_row = 16,
                                     .launch_seconds = 2e-6})};
}

}  // namespace nearfield

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  ::testing::UnitTest::GetInstance()->listeners().Append(new nearfield::Seeder);
  return RUN_ALL_TESTS();
}
