// NVML is opened at run time, so that programs start without it. Its header is not part of every
// toolkit, so the three functions are declared here, after NVIDIA's NVML API Reference Guide.
#include "backends/gpu/platform/cuda/nvml.h"

#include <span>
#include <string>

#include "base/platform/library.h"
#include "base/uuid.h"

namespace nearfield::gpu::platform {
namespace {

constexpr int kNvmlSuccess = 0;

/// nvmlMemory_t.
struct NvmlMemory {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

struct Nvml {
  int (*initialize)() = nullptr;
  int (*find_device)(const char* uuid, void** device) = nullptr;
  int (*read_memory)(void* device, NvmlMemory* memory) = nullptr;
};

std::optional<Nvml> open_nvml() {
  const auto load = []<class Function>(Function& function, const char* name) {
    function =
        reinterpret_cast<Function>(nearfield::platform::load_symbol("libnvidia-ml.so.1", name));
    return function != nullptr;
  };
  Nvml nvml;
  const bool is_loaded = load(nvml.initialize, "nvmlInit_v2") &&
                         load(nvml.find_device, "nvmlDeviceGetHandleByUUID") &&
                         load(nvml.read_memory, "nvmlDeviceGetMemoryInfo");
  return is_loaded && nvml.initialize() == kNvmlSuccess ? std::optional(nvml) : std::nullopt;
}

}  // namespace

std::optional<std::size_t> free_memory_by_nvml(const cudaUUID_t& uuid) {
  static const std::optional<Nvml> nvml = open_nvml();
  if (!nvml) {
    return std::nullopt;
  }
  // CUDA does not say whether the UUID is a whole GPU's or a MIG instance's.
  for (const char* prefix : {"GPU-", "MIG-"}) {
    const std::string name = prefix + format_uuid(std::as_bytes(std::span(uuid.bytes)));
    void* device = nullptr;
    NvmlMemory memory{};
    if (nvml->find_device(name.c_str(), &device) == kNvmlSuccess &&
        nvml->read_memory(device, &memory) == kNvmlSuccess) {
      return memory.free;
    }
  }
  return std::nullopt;
}

}  // namespace nearfield::gpu::platform
