#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "base/parallel.h"
#include "nearfield/nearfield.h"
#include "runtime/registry.h"
#include "support/device_test.h"

namespace nearfield::test {
namespace {

BackendInfo backend_named(const std::string& name) {
  const std::vector<BackendInfo> all = backends();
  const auto found = std::ranges::find(all, name, &BackendInfo::name);
  return found != all.end() ? *found : BackendInfo{};
}

Corpus corpus_on(const std::string& device) {
  return Corpus(Vectors(3, 2, 1).view(), {.device = device});
}

/// The last device that is not a software driver.
DeviceInfo last_real_device() {
  std::vector<DeviceInfo> listed = devices();
  while (std::ranges::count(listed.back().features, "software") > 0) {
    listed.pop_back();
  }
  return listed.back();
}

TEST(Runtime, AGpuIsListedOnceUnderItsBestBackEnd) {
  const auto gpu = [](const std::string& id, const char* pci_id) {
    return DeviceInfo{.id = id, .backend = id.substr(0, id.find(':')), .pci_id = pci_id};
  };
  std::vector<std::string> ids;
  for (const DeviceInfo& info :
       runtime::without_repeats({gpu("hip:0", "0000:0a:00.0"),
                                 gpu("hip:1", "0000:0a:00.0"),
                                 gpu("vulkan:0", "0000:0A:00.0"),
                                 gpu("vulkan:1", "0000:0B:00.0"),
                                 gpu("vulkan:2", "0000:0B:00.0"),
                                 {.id = "cpu"},
                                 {.id = "vulkan:3", .backend = "vulkan"}})) {
    ids.push_back(info.id);
  }
  EXPECT_EQ(ids, (std::vector<std::string>{"hip:0", "hip:1", "vulkan:1", "cpu", "vulkan:3"}));
}

TEST(Runtime, ListsTheCpuAfterEveryGpuWithLiveValues) {
  const DeviceInfo cpu = last_real_device();
  EXPECT_EQ(cpu.id, "cpu");
  EXPECT_EQ(cpu.backend, "cpu");
  EXPECT_FALSE(cpu.name.empty());
  EXPECT_EQ(cpu.compute_units, available_cores());
  EXPECT_GT(cpu.free_memory, 0U);
  EXPECT_GE(cpu.total_memory, cpu.free_memory);
}

TEST(Runtime, EveryListedDeviceCanBeNamed) {
  for (const DeviceInfo& info : devices()) {
    EXPECT_EQ(corpus_on(info.id).device(), info.id);
    EXPECT_TRUE(backend_named(info.backend).available);
  }
}

TEST(Runtime, ABackEndGivesAReasonExactlyIfItIsUnavailable) {
  EXPECT_TRUE(backend_named("cpu").available);
  EXPECT_EQ(backend_named("cuda").built, NEARFIELD_TEST_CUDA != 0);
  EXPECT_EQ(backend_named("hip").built, NEARFIELD_TEST_HIP != 0);
  EXPECT_EQ(backend_named("vulkan").built, NEARFIELD_TEST_VULKAN != 0);
  for (const BackendInfo& backend : backends()) {
    EXPECT_EQ(backend.reason.empty(), backend.available) << backend.name;
    EXPECT_TRUE(backend.built || !backend.available) << backend.name;
  }
}

TEST(Runtime, WithoutAGpuAutoUsesTheCpuAndCudaIsRefusedForTheSameReason) {
  const BackendInfo cuda = backend_named("cuda");
  if (devices().front().id != "cpu") {
    GTEST_SKIP() << "this machine has a GPU";
  }
  const Plan plan = corpus_on("auto").search(Vectors(1, 2, 1).view()).plan;
  EXPECT_EQ(plan.device, "cpu");
  EXPECT_EQ(plan.reason.find(cuda.reason) != std::string::npos, cuda.built) << plan.reason;
  EXPECT_ERROR(corpus_on("cuda"), .code = ErrorCode::kDeviceError, .says = {cuda.reason});
  EXPECT_ERROR(runtime::device_at(Location::cuda()), .code = ErrorCode::kDeviceError);
}

TEST(Runtime, AMissingDeviceIsADeviceErrorAndAnUnknownNameAMistake) {
  EXPECT_ERROR(corpus_on("cuda:99"), .code = ErrorCode::kDeviceError, .says = {"cuda:99"});
  for (const std::string name : {"abacus", "", "cuda:", "cuda:-1", "cuda:1x"}) {
    EXPECT_ERROR(corpus_on(name), .says = {'"' + name + '"'});
  }
}

TEST(Runtime, ConfigureChangesOnlyWhatItIsGiven) {
  configure({.threads = 3});
  configure({});
  EXPECT_EQ(last_real_device().max_threads, 3U);
  configure({.threads = 0});
  EXPECT_EQ(thread_count(), available_cores());
}

TEST(Runtime, TheNumberOfThreadsDoesNotChangeABit) {
  Random random(1);
  const Corpus corpus(random.vectors(40'000, 24).view(), {.device = "cpu"});
  for (const std::size_t count : {1, 50}) {
    const Vectors queries = random.vectors(count, 24);
    configure({.threads = 1});
    const Neighbors alone = corpus.search(queries.view());
    configure({.threads = 7});
    EXPECT_TRUE(is_part_of(corpus.search(queries.view()), alone));
  }
  configure({.threads = 0});
}

TEST(Runtime, AnEstimateCoversShapesThatNoDeviceHolds) {
  const MemoryEstimate estimate = estimate_memory(kMaxRows, kMaxDim, {.storage = Storage::kF16});
  EXPECT_GE(estimate.device, kMaxRows * kMaxDim * 2);
  EXPECT_LT(estimate.device, kMaxRows * (kMaxDim * 2 + 64));
  EXPECT_GE(estimate.peak, estimate.device);
  EXPECT_ERROR(estimate_memory(1, kMaxDim + 1), .says = {"65536"});
}

}  // namespace
}  // namespace nearfield::test
