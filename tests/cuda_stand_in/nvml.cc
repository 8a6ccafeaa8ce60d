// A stand-in for NVML, after nvml.h.
#include "nvml.h"

#include <map>
#include <string>

namespace {

constexpr int kSuccess = 0;
constexpr int kUninitialized = 1;
constexpr int kNotFound = 6;

bool is_initialized = false;
std::map<std::string, std::size_t> free_by_uuid;

}  // namespace

void nearfield::stand_in::add_to_nvml(const char* uuid, std::size_t free_bytes) {
  free_by_uuid[uuid] = free_bytes;
}

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names.
extern "C" {

struct nvmlMemory_t {
  unsigned long long total;
  unsigned long long free;
  unsigned long long used;
};

int nvmlInit_v2() {
  is_initialized = true;
  return kSuccess;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  if (!is_initialized) {
    return kUninitialized;
  }
  const auto found = free_by_uuid.find(uuid);
  if (found == free_by_uuid.end()) {
    return kNotFound;
  }
  *device = &found->second;
  return kSuccess;
}

int nvmlDeviceGetMemoryInfo(void* device, nvmlMemory_t* memory) {
  const std::size_t free = *static_cast<const std::size_t*>(device);
  *memory = {.total = 3 * free, .free = free, .used = 2 * free};
  return kSuccess;
}
}
// NOLINTEND(readability-identifier-naming)
