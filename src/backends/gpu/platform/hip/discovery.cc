// Finds HIP devices.
#include <array>
#include <string>

#include "backends/gpu/platform/hip/status.h"
#include "backends/gpu/platform/runtime.h"

namespace nearfield::gpu::platform {
namespace {

hipDeviceProp_t properties_of(int ordinal) {
  hipDeviceProp_t properties{};
  check(hipGetDeviceProperties(&properties, ordinal), "read a device's properties");
  return properties;
}

/// "gfx90a" for "gfx90a:sramecc+:xnack-".
std::string architecture(const hipDeviceProp_t& properties) {
  const std::string name = properties.gcnArchName;
  return name.substr(0, name.find(':'));
}

}  // namespace

const char* name() noexcept { return "hip"; }

int count_devices() {
  int count = 0;
  const hipError_t status = hipGetDeviceCount(&count);
  if (status == hipErrorNoDevice || status == hipErrorInvalidDevice ||
      (status == hipSuccess && count == 0)) {
    ignore(status);
    fail(ErrorCode::kDeviceError,
         "ROCm finds no AMD GPU: it needs the amdgpu driver, and access to /dev/kfd");
  }
  check(status, "list its devices");
  return count;
}

Capabilities capabilities(int ordinal) {
  const hipDeviceProp_t properties = properties_of(ordinal);
  return {.location = Location::hip(ordinal),
          .multiprocessors = static_cast<unsigned>(properties.multiProcessorCount),
          .warp_size = static_cast<unsigned>(properties.warpSize),
          .shared_memory = properties.sharedMemPerBlock,
          .lacks_tensor_cores = true,
          .has_unified_memory = properties.integrated != 0,
          .has_watchdog = properties.kernelExecTimeoutEnabled != 0};
}

DeviceInfo describe(int ordinal) {
  const hipDeviceProp_t properties = properties_of(ordinal);
  DeviceInfo info{.name = properties.name,
                  .backend = name(),
                  .total_memory = properties.totalGlobalMem,
                  .architecture = architecture(properties),
                  .compute_units = properties.multiProcessorCount,
                  .max_threads = properties.maxThreadsPerBlock,
                  .shared_memory = properties.sharedMemPerBlock,
                  .features = {"f16", concat("wave", properties.warpSize)}};
  int version = 0;
  check(hipRuntimeGetVersion(&version), "tell its version");
  info.driver = concat("HIP ", version / 10'000'000, ".", version / 100'000 % 100);
  std::array<char, 32> pci_id{};
  ignore(hipDeviceGetPCIBusId(pci_id.data(), pci_id.size(), ordinal));
  if (pci_id.front() != '\0') {
    info.pci_id = pci_id.data();
  }
  if (properties.integrated != 0) {
    info.features.emplace_back("unified-memory");
  }
  return info;
}

std::string missing_code(int ordinal) {
  const std::string name = architecture(properties_of(ordinal));
  if (concat(" ", NEARFIELD_HIP_ARCHITECTURES, " ").find(concat(" ", name, " ")) !=
      std::string::npos) {
    return {};
  }
  return concat("this build has code for ", NEARFIELD_HIP_ARCHITECTURES, ", but not for ", name,
                ": rebuild with that architecture in NEARFIELD_HIP_ARCHITECTURES");
}

}  // namespace nearfield::gpu::platform
