// The real runtime layer, from the registry down to the calls of CUDA, on several GPUs.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "backends/gpu/backend.h"
#include "base/platform/host.h"
#include "cuda_stand_in/machine.h"
#include "cuda_stand_in/nvml.h"
#include "nearfield/nearfield.h"
#include "runtime/registry.h"
#include "support/child.h"
#include "support/errors.h"
#include "support/vectors.h"

namespace nearfield::stand_in {
namespace {

using Ordinals = std::vector<int>;

/// Runs `body` in a process of its own, as GPUs are discovered once and contexts last to its end.
void in_new_process(void (*body)()) {
  std::fflush(stdout);  // Or the child would print it again.
  EXPECT_TRUE(test::holds_in_child([&] {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the child has one thread. Real GPUs stay out of it.
    setenv("VK_ICD_FILENAMES", "none", 1);
    unsetenv("NEARFIELD_DEVICE");  // NOLINT(concurrency-mt-unsafe)
    body();
    std::fflush(stdout);
    return !::testing::Test::HasFailure();
  }));
}

#define MACHINE_TEST(Suite, Name)                    \
  void Suite##Name();                                \
  TEST(Suite, Name) { in_new_process(Suite##Name); } \
  void Suite##Name()

Corpus corpus_on(const std::string& device) {
  Corpus corpus(test::Random(1).vectors(1000, 64).view(), {.device = device});
  trim();  // No kernel writes results here. In fresh memory they read as "none found".
  return corpus;
}

Plan search(const Corpus& corpus, std::size_t queries = 1, std::size_t k = 10) {
  return corpus.search(test::Random(2).vectors(queries, corpus.dim()).view(), k).plan;
}

compute::Device& device_named(const std::string& id) {
  return *runtime::choose_devices(id).devices.front();
}

void hold_in_another_process(int ordinal) {
  gpus()[ordinal].compute_mode = cudaComputeModeExclusiveProcess;
  gpus()[ordinal].context_error = CUDA_ERROR_DEVICE_UNAVAILABLE;
}

bool says(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

MACHINE_TEST(Contexts, ListingAndConfiguringCreateNone) {
  EXPECT_EQ(devices().size(), 5U);
  EXPECT_TRUE(backends().front().available);
  configure({.memory_limit = 1U << 30});
  EXPECT_EQ(stats().routing.size(), 4U);
  trim();
  search(corpus_on("cpu"));
  EXPECT_EQ(contexts(), Ordinals{});
}

MACHINE_TEST(Contexts, FreeMemoryIsListedWithoutOne) {
  add_to_nvml("GPU-a0000000-0000-0000-0000-000000000000", 1000);
  add_to_nvml("MIG-a1000000-0000-0000-0000-000000000000", 2000);
  const Corpus corpus = corpus_on("cuda:3");
  const std::vector<DeviceInfo> listed = devices();
  EXPECT_EQ(listed[0].free_memory, 1000U);
  EXPECT_EQ(listed[1].free_memory, 2000U);
  EXPECT_EQ(listed[2].free_memory, std::nullopt);
  EXPECT_EQ(listed[3].free_memory, gpus()[3].free_memory);
  EXPECT_EQ(contexts(), Ordinals{3});
}

MACHINE_TEST(Contexts, UsingAGpuCreatesOneThereAlone) {
  {
    Corpus corpus = corpus_on("cuda:2");
    search(corpus, 300);
    const Neighbors unfinished = corpus.search(corpus.shards().front().vectors.slice(0, 3));
    static_cast<void>(device_named("cuda:2").pin(runtime::cpu_device().allocator().allocate(64)));
    EXPECT_EQ(bound_gpu(), kUnbound);
    std::thread([moved = std::move(corpus)] {
      search(moved);
      EXPECT_EQ(bound_gpu(), kUnbound);
    }).join();
  }
  std::thread(trim).join();
  EXPECT_GT(gpus()[2].launches, 0U);
  EXPECT_EQ(contexts(), Ordinals{2});
  EXPECT_EQ(bound_gpu(), kUnbound);
}

MACHINE_TEST(Contexts, TheCallersStaysBound) {
  ASSERT_EQ(cudaSetDevice(1), cudaSuccess);
  search(corpus_on("cuda:3,cuda:0"));
  trim();
  EXPECT_EQ(bound_gpu(), 1);
  EXPECT_EQ(contexts(), (Ordinals{0, 1, 3}));
  EXPECT_EQ(gpus()[1].launches, 0U);
}

MACHINE_TEST(CurrentGpu, IsWhatCudaAndAutoMeanWhenTheObjectIsMade) {
  ASSERT_EQ(cudaSetDevice(2), cudaSuccess);
  const Corpus named = corpus_on("cuda");
  const Corpus chosen = corpus_on("auto");
  EXPECT_EQ(devices().front().id, "cuda:2");
  EXPECT_EQ(contexts(), Ordinals{2});

  ASSERT_EQ(cudaSetDevice(3), cudaSuccess);
  configure({.gpu_threshold = 0});
  EXPECT_EQ(search(named).device, "cuda:2");
  EXPECT_EQ(search(chosen).device, "cuda:2");
  EXPECT_EQ(corpus_on("auto").device(), "cuda:3");
}

MACHINE_TEST(CurrentGpu, IsTheFirstOnAThreadThatHasSetNone) {
  ASSERT_EQ(cudaSetDevice(2), cudaSuccess);
  std::thread([] {
    search(corpus_on("cuda:1"));
    EXPECT_EQ(corpus_on("auto").device(), "cuda:0");
  }).join();
}

MACHINE_TEST(CurrentGpu, GivesWayToTheOneThatHoldsTheInput) {
  const Corpus source = corpus_on("cuda:1");
  ASSERT_EQ(cudaSetDevice(2), cudaSuccess);
  for (const char* name : {"auto", "cuda"}) {
    EXPECT_EQ(Corpus(source.shards().front().vectors, {.device = name}).device(), "cuda:1");
  }
}

MACHINE_TEST(RefusingGpu, IsPassedOverForTheBestOfTheOthers) {
  hold_in_another_process(0);
  gpus()[2].memory_bus_bits = 384;
  EXPECT_EQ(corpus_on("auto").device(), "cuda:2");
  EXPECT_EQ(corpus_on("cuda").device(), "cuda:2");
  EXPECT_EQ(search(corpus_on("cuda:1")).device, "cuda:1");
  const std::string reason = runtime::choose_devices("auto").reason;
  EXPECT_TRUE(says(reason, "cuda:0: CUDA could not create a context")) << reason;
  trim();
  EXPECT_EQ(contexts(), (Ordinals{1, 2}));
}

MACHINE_TEST(RefusingGpu, GivesAClearErrorByNameAndWorksOnceItIsFree) {
  hold_in_another_process(0);
  EXPECT_ERROR(corpus_on("cuda:0"), .code = ErrorCode::kDeviceError,
               .says = {"\"cuda:0\"", "busy or unavailable", "one process at a time"});
  gpus()[0].context_error = CUDA_SUCCESS;
  EXPECT_EQ(search(corpus_on("cuda:0")).device, "cuda:0");
  EXPECT_EQ(corpus_on("auto").device(), "cuda:0");
}

MACHINE_TEST(RefusingGpu, LeavesTheCpuIfThereIsNoOther) {
  gpus().resize(1);
  // cuDevicePrimaryCtxRetain: a prohibited GPU gives CUDA_ERROR_UNKNOWN.
  gpus()[0].compute_mode = cudaComputeModeProhibited;
  gpus()[0].context_error = CUDA_ERROR_UNKNOWN;
  const Plan plan = search(corpus_on("auto"));
  EXPECT_EQ(plan.device, "cpu");
  EXPECT_TRUE(says(plan.reason, "Prohibited")) << plan.reason;
  EXPECT_ERROR(corpus_on("cuda"), .code = ErrorCode::kDeviceError, .says = {"Prohibited"});
}

MACHINE_TEST(RefusingGpu, MayBeFailingFullOrWithoutCode) {
  gpus().resize(6);
  gpus()[0].query_error = cudaErrorUnknown;
  gpus()[1].compute_capability = 35;
  gpus()[2].context_error = CUDA_ERROR_OUT_OF_MEMORY;
  gpus()[3].loading_error = cudaErrorUnsupportedPtxVersion;
  gpus()[4].loading_error = cudaErrorECCUncorrectable;
  EXPECT_EQ(corpus_on("auto").device(), "cuda:5");
  EXPECT_ERROR(corpus_on("cuda:1"), .code = ErrorCode::kDeviceError, .says = {"sm_35"});
  EXPECT_ERROR(corpus_on("cuda:2"), .code = ErrorCode::kOutOfMemory);
  EXPECT_ERROR(corpus_on("cuda:3"), .code = ErrorCode::kDeviceError, .says = {"no code", "sm_200"});
}

MACHINE_TEST(RefusingGpu, ThatIsOnlyFullIsKeptForWhenItHasRoom) {
  gpus().resize(1);
  gpus()[0].context_error = CUDA_ERROR_OUT_OF_MEMORY;
  EXPECT_EQ(runtime::choose_devices("auto").name(), "cuda:0");
  EXPECT_EQ(search(corpus_on("auto")).device, "cpu");
}

MACHINE_TEST(HiddenGpus, AreBlamedOnTheVariable) {
  gpus().clear();
  setenv("CUDA_VISIBLE_DEVICES", "-1", 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  EXPECT_EQ(backends().front().reason, R"(no GPU is visible with CUDA_VISIBLE_DEVICES="-1")");
  EXPECT_EQ(corpus_on("auto").device(), "cpu");
}

MACHINE_TEST(IntegratedGpu, IsUnifiedAndCountsThePageCacheAsFree) {
  gpus()[0].is_integrated = true;
  gpus()[0].total_memory = nearfield::platform::total_host_memory().value();
  gpus()[0].free_memory = 1000;
  const DeviceInfo info = devices().front();
  EXPECT_EQ(std::ranges::count(info.features, "unified-memory"), 1);
  EXPECT_GT(info.free_memory, nearfield::platform::available_host_memory().value() / 2);

  EXPECT_TRUE(device_named("cuda:0").has_unified_memory());
  EXPECT_GT(device_named("cuda:0").allocator().available(),
            nearfield::platform::available_host_memory().value() / 2);
  EXPECT_FALSE(device_named("cuda:1").has_unified_memory());
  EXPECT_EQ(device_named("cuda:1").allocator().available(), gpus()[1].free_memory);
}

MACHINE_TEST(Speeds, OfAT4AreNearAndBelowItsPeakRates) {
  gpus()[0].compute_capability = 75;
  const compute::Speeds speeds = gpu::make_device(0, "t4", {})->speeds();
  const auto expect_near_peak = [](double rate, double peak) {
    EXPECT_LT(rate, peak);
    EXPECT_GT(rate, peak / 3);
  };
  // Its data sheet has 320 GB/s, and 8.1 and 65 TFLOPS. A multiply-add is two operations.
  expect_near_peak(speeds.read_bytes, 320e9);
  expect_near_peak(speeds.product_terms_for(Storage::kF32), 8.1e12 / 2);
  if (speeds.f32_product_share < 1) {  // Unless the build has no use for tensor cores.
    expect_near_peak(speeds.product_terms_for(Storage::kF16), 65e12 / 2);
  }
}

MACHINE_TEST(Watchdog, CutsLongLaunchesAndLeavesShortOnes) {
  for (Gpu& gpu : gpus()) {
    gpu.memory_kilohertz = 300;  // A pass over the rows then takes 17 ms.
  }
  gpus()[1].has_watchdog = true;
  const std::vector corpora{corpus_on("cuda:0"), corpus_on("cuda:1")};
  const auto extra_launches = [&](std::size_t queries) {
    for (const int ordinal : {0, 1}) {
      gpus()[ordinal].launches = 0;
      search(corpora[ordinal], queries);
    }
    return gpus()[1].launches - gpus()[0].launches;
  };
  EXPECT_EQ(extra_launches(1), 0U);
  EXPECT_EQ(extra_launches(50), 9U);
}

}  // namespace
}  // namespace nearfield::stand_in
