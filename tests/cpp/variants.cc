// The real devices. A GPU comes in several tunings, so that small inputs reach every kernel.
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/gpu/backend.h"
#include "backends/vulkan/backend.h"
#include "base/errors.h"
#include "support/devices.h"

/// One test asks for more memory than there is, which must fail as it does without a sanitizer.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1"; }

namespace nearfield::test {
namespace {

Variant tuned_gpu(const std::string& id, [[maybe_unused]] const gpu::Tuning& tuning) {
  return {.id = id, .make = [=]() -> std::unique_ptr<compute::Device> {
#if NEARFIELD_TEST_CUDA || NEARFIELD_TEST_HIP
            if (id.starts_with(NEARFIELD_TEST_HIP ? "hip" : "cuda")) {
              return gpu::make_device(0, id, tuning);
            }
#endif
            fail(ErrorCode::kDeviceError, id, " needs a build with its back end");
          }};
}

Variant tuned_vulkan(const std::string& id, [[maybe_unused]] const vulkan::Tuning& tuning) {
  return {.id = id, .make = [=]() -> std::unique_ptr<compute::Device> {
#if NEARFIELD_TEST_VULKAN
            return vulkan::make_device(id, tuning);
#else
            fail(ErrorCode::kDeviceError, id, " needs a build with its back end");
#endif
          }};
}

/// NEARFIELD_TEST_CPU_TARGET, such as "SSE4" or "WORST", hides the better instruction sets.
class CpuTarget : public ::testing::Environment {
  void SetUp() override {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): tests never set the environment.
    const char* wanted = std::getenv("NEARFIELD_TEST_CPU_TARGET");
    if (wanted == nullptr) {
      return;
    }
    if (wanted == std::string_view("WORST")) {
      wanted = hwy::TargetName(hwy::SupportedAndGeneratedTargets().back());
    }
    // A better target has a lower bit.
    for (std::int64_t target = HWY_SCALAR; target > 0; target /= 2) {
      if (hwy::TargetName(target) == std::string_view(wanted)) {
        hwy::DisableTargets(target - 1);
      }
    }
    ASSERT_STREQ(cpu::best_kernels().target, wanted) << "this machine cannot run it";
  }
};
const auto* const cpu_target = ::testing::AddGlobalTestEnvironment(new CpuTarget);

#if NEARFIELD_TEST_VULKAN
/// With NEARFIELD_TEST_VALIDATE set, whatever Vulkan's validation layer says fails the running
/// test.
class Validation : public ::testing::Environment {
  void SetUp() override {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): tests never set the environment.
    if (std::getenv("NEARFIELD_TEST_VALIDATE") != nullptr) {
      vulkan::validate([](std::string_view message) { ADD_FAILURE() << message; });
    }
  }
};
const auto* const validation = ::testing::AddGlobalTestEnvironment(new Validation);
#endif

}  // namespace

std::vector<Variant> variants() {
  const gpu::Tuning cramped{.least_prefilter_work = 0,
                            .always_reads_sketches = true,
                            .list_capacity = 512,
                            .scratch_bytes = 1U << 20,
                            .groups_per_row = 16};
  return {
      {.id = "cpu"},
      {.id = "cuda"},
      tuned_gpu("cuda-hopper", {.least_prefilter_work = 0, .always_reads_sketches = true}),
      tuned_gpu("cuda-portable",
                {.use_hopper = false, .least_prefilter_work = 0, .always_reads_sketches = true}),
      tuned_gpu("cuda-cramped", cramped),
      tuned_gpu("cuda-watchdog",
                {.least_prefilter_work = 0, .always_reads_sketches = true, .launch_seconds = 1e-6}),
      {.id = "hip"},
      tuned_gpu("hip-cramped", cramped),
      {.id = "vulkan"},
      tuned_vulkan("vulkan-cramped", {.uses_unified_memory = false,
                                      .acts_as_hardware = true,
                                      .scratch_bytes = 1U << 16,
                                      .submission_bytes = 1U << 24,
                                      .largest_allocation = 1U << 20}),
  };
}

}  // namespace nearfield::test
