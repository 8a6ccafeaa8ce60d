#include "backends/cpu/host_info.h"

#include <sys/utsname.h>

#include <cstddef>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "backends/cpu/kernels.h"
#include "base/host_memory.h"
#include "base/parallel.h"

namespace nearfield::cpu {
namespace {

/// The first value for `key` in one of Linux's files of "key: value" lines.
std::optional<std::string> read_field(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::size_t value = line.find_first_not_of(" \t:", key.size());
    if (line.starts_with(key) && value != std::string::npos) {
      return line.substr(value);
    }
  }
  return std::nullopt;
}

std::optional<std::string> architecture() {
  utsname system{};
  return uname(&system) == 0 ? std::optional<std::string>(system.machine) : std::nullopt;
}

}  // namespace

DeviceInfo host_info() {
  return {.id = "cpu",
          .name = read_field("/proc/cpuinfo", "model name").value_or("CPU"),
          .backend = "cpu",
          .total_memory = total_host_memory(),
          .free_memory = available_host_memory(),
          .architecture = architecture(),
          .compute_units = available_cores(),
          .max_threads = thread_count(),
          .features = {best_kernels().target}};
}

}  // namespace nearfield::cpu
