#include "backends/vulkan/visibility.h"

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

namespace nearfield::vulkan {
namespace {

using Variables = std::map<std::string, std::string>;
using Gpus = std::vector<GpuIdentity>;

/// Vulkan lists them against the order of their PCI addresses.
Gpus two_of(std::uint32_t vendor) {
  return {{vendor, "8932f937-d72c-4106-c12f-20bd9faed9f6", "0000:B1:00.0"},
          {vendor, "89aa0000-0000-0000-0000-000000000000", "0000:1A:00.0"}};
}

Gpus one_of(std::uint32_t vendor) { return {two_of(vendor).front()}; }

Environment environment_of(const Variables& variables) {
  return [variables](const char* name) {
    const auto found = variables.find(name);
    return found != variables.end() ? found->second.c_str() : nullptr;
  };
}

/// A letter for each GPU: "v" if it is visible, and "-" if it is hidden.
std::string visible(const Gpus& gpus, const Variables& variables) {
  std::string letters;
  for (const GpuIdentity& gpu : gpus) {
    letters += hiding_setting(gpu, gpus, environment_of(variables)).empty() ? 'v' : '-';
  }
  return letters;
}

std::string visible_to_cuda(const Gpus& gpus, const std::string& list) {
  return visible(gpus, {{"CUDA_VISIBLE_DEVICES", list}});
}

TEST(Visibility, EachVendorsVariablesHideItsOwnGpus) {
  const Gpus mixed{{kNvidia}, {kAmd}, {kIntel}, {0x106B}};
  EXPECT_EQ(visible(mixed, {}), "vvvv");
  const Variables expected{{"CUDA_VISIBLE_DEVICES", "--vv"},  {"HIP_VISIBLE_DEVICES", "v-vv"},
                           {"ROCR_VISIBLE_DEVICES", "v-vv"},  {"GPU_DEVICE_ORDINAL", "v-vv"},
                           {"ZE_AFFINITY_MASK", "vv-v"},      {"ONEAPI_DEVICE_SELECTOR", "vv-v"},
                           {"NVIDIA_VISIBLE_DEVICES", "vvvv"}};
  for (const auto& [name, letters] : expected) {
    for (const char* value : {"", "-1", "3", "none", "NoDevFiles", "99999999999999999999999"}) {
      EXPECT_EQ(visible(mixed, {{name, value}}), letters) << name << '=' << value;
    }
  }
}

TEST(Visibility, TheSettingIsNamed) {
  const Gpus gpus = one_of(kAmd);
  EXPECT_EQ(hiding_setting(gpus[0], gpus, environment_of({{"ROCR_VISIBLE_DEVICES", "3"}})),
            R"(ROCR_VISIBLE_DEVICES="3")");
}

TEST(Visibility, NumbersShowGpusOnlyIfTheyListThemAll) {
  const std::map<std::string, std::uint32_t> vendors{{"CUDA_VISIBLE_DEVICES", kNvidia},
                                                     {"HIP_VISIBLE_DEVICES", kAmd},
                                                     {"ROCR_VISIBLE_DEVICES", kAmd},
                                                     {"GPU_DEVICE_ORDINAL", kAmd},
                                                     {"ZE_AFFINITY_MASK", kIntel}};
  for (const auto& [name, vendor] : vendors) {
    EXPECT_EQ(visible(one_of(vendor), {{name, "0"}}), "v") << name;
    for (const char* all : {"0,1", "1, 0", "0,1,2", "0,1,"}) {
      EXPECT_EQ(visible(two_of(vendor), {{name, all}}), "vv") << name << '=' << all;
    }
    for (const char* some : {"0", "1", "0,0", "0,-1,1", "2,0,1", "0.0,1.0"}) {
      EXPECT_EQ(visible(two_of(vendor), {{name, some}}), "--") << name << '=' << some;
    }
  }
}

TEST(Visibility, CudasNumbersAreKnownInPciOrder) {
  const auto in_order = [](const Gpus& gpus, const char* order, const char* list) {
    return visible(gpus, {{"CUDA_DEVICE_ORDER", order}, {"CUDA_VISIBLE_DEVICES", list}});
  };
  Gpus gpus = two_of(kNvidia);
  EXPECT_EQ(in_order(gpus, "PCI_BUS_ID", "0"), "-v");
  EXPECT_EQ(in_order(gpus, "PCI_BUS_ID", "1,-1,0"), "v-");
  EXPECT_EQ(in_order(gpus, "FASTEST_FIRST", "0"), "--");
  gpus[0].pci_id.clear();
  EXPECT_EQ(in_order(gpus, "PCI_BUS_ID", "0"), "--");
}

TEST(Visibility, CudaTakesUuidsAndTheirUniqueStarts) {
  const Gpus gpus = two_of(kNvidia);
  EXPECT_EQ(visible_to_cuda(gpus, "GPU-" + gpus[0].uuid), "v-");
  EXPECT_EQ(visible_to_cuda(gpus, "GPU-89AA"), "-v");
  EXPECT_EQ(visible_to_cuda(gpus, "GPU-89a,GPU-893"), "vv");
  EXPECT_EQ(visible_to_cuda(gpus, "GPU-89"), "--");
  EXPECT_EQ(visible_to_cuda(gpus, "GPU-893,GPU-ffff,GPU-89a"), "v-");
}

TEST(Visibility, AMigInstanceDoesNotShowItsGpu) {
  const Gpus gpus = one_of(kNvidia);
  EXPECT_EQ(visible_to_cuda(gpus, "MIG-" + gpus[0].uuid), "-");
  EXPECT_EQ(visible_to_cuda(gpus, "MIG-GPU-" + gpus[0].uuid + "/1/0"), "-");
}

TEST(Visibility, HipsOwnVariableOverridesCudas) {
  EXPECT_EQ(visible(one_of(kAmd), {{"CUDA_VISIBLE_DEVICES", ""}, {"HIP_VISIBLE_DEVICES", "0"}}),
            "v");
  EXPECT_EQ(visible(one_of(kAmd), {{"ROCR_VISIBLE_DEVICES", ""}, {"HIP_VISIBLE_DEVICES", "0"}}),
            "-");
}

TEST(Visibility, AGpuThatTwoDriversListCountsOnce) {
  const GpuIdentity gpu = one_of(kAmd).front();
  EXPECT_EQ(visible({gpu, gpu}, {{"HIP_VISIBLE_DEVICES", "0"}}), "vv");
}

TEST(Visibility, OneApisSelectorIsFollowed) {
  for (const char* selector :
       {"*:*", "level_zero:GPU", "opencl:cpu,gpu", "level_zero:0,1", "!*:cpu", "*:gpu;!opencl:*"}) {
    EXPECT_EQ(visible(two_of(kIntel), {{"ONEAPI_DEVICE_SELECTOR", selector}}), "vv") << selector;
  }
  for (const char* selector : {"*:cpu", "cuda:*", "level_zero:", "level_zero:1", "opencl:0,1",
                               "!*:gpu", "level_zero:*;!level_zero:0"}) {
    EXPECT_EQ(visible(two_of(kIntel), {{"ONEAPI_DEVICE_SELECTOR", selector}}), "--") << selector;
  }
}

}  // namespace
}  // namespace nearfield::vulkan
