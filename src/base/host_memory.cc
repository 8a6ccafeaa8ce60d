#include "base/host_memory.h"

#include <fstream>
#include <limits>
#include <string>
#include <string_view>

namespace nearfield {
namespace {

std::optional<std::size_t> meminfo_bytes(std::string_view label) {
  std::ifstream file("/proc/meminfo");
  std::string found;
  for (std::size_t kibibytes = 0; file >> found >> kibibytes;) {
    if (found == label) {
      return kibibytes << 10;
    }
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::size_t> total_host_memory() { return meminfo_bytes("MemTotal:"); }

std::optional<std::size_t> available_host_memory() { return meminfo_bytes("MemAvailable:"); }

}  // namespace nearfield
