// Where Linux's /proc and /sys are missing, their figures are unknown.
#include "base/platform/host.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#if defined(__linux__)
#include <sys/vfs.h>
#else
#include <sys/mount.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string_view>
#include <thread>

#include "base/portable.h"

namespace nearfield::platform {
namespace {

constexpr std::size_t kUnlimited = std::numeric_limits<std::size_t>::max();

std::size_t cores_by_affinity() {
#if defined(__linux__)
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0) {
    return static_cast<std::size_t>(CPU_COUNT(&cores));
  }
#endif
  return std::thread::hardware_concurrency();
}

/// The CPU quota of one cgroup, in cores, rounded up. For no quota, cgroup v2 writes "max" and v1
/// writes -1.
std::size_t quota_of(const std::filesystem::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? static_cast<std::size_t>(ceil_div(quota, period)) : kUnlimited;
}

/// The memory limit of one cgroup, in bytes.
std::size_t memory_limit_of(const std::filesystem::path& group) {
  std::size_t bytes = 0;
  const bool is_set = std::ifstream(group / "memory.max") >> bytes ||
                      std::ifstream(group / "memory.limit_in_bytes") >> bytes;
  return is_set ? bytes : kUnlimited;
}

/// The tightest of a controller's limits on the process's control groups and their ancestors.
std::size_t tightest_limit(const std::string& controller,
                           std::size_t (*limit_of)(const std::filesystem::path&)) {
  std::size_t limit = kUnlimited;
  std::ifstream groups("/proc/self/cgroup");
  std::string hierarchy;
  std::string controllers;
  std::string path;
  while (std::getline(groups, hierarchy, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    // A container may see its own group at the root, whatever the path says.
    std::filesystem::path group = "/sys/fs/cgroup/" + (is_version_2 ? "" : controller);
    limit = std::min(limit, limit_of(group));
    for (const std::filesystem::path& name : std::filesystem::path(path).relative_path()) {
      group /= name;
      limit = std::min(limit, limit_of(group));
    }
  }
  return limit;
}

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

/// What `ulimit -d` sets. It bounds private memory, and no shared mapping of a file.
std::size_t data_limit() {
  rlimit limit{};
  const bool is_set = getrlimit(RLIMIT_DATA, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return is_set ? limit.rlim_cur : kUnlimited;
}

std::optional<std::size_t> meminfo_bytes(std::string_view key) {
  const std::optional<std::string> kibibytes = read_field("/proc/meminfo", key);
  return kibibytes ? std::optional<std::size_t>(std::stoull(*kibibytes) << 10) : std::nullopt;
}

}  // namespace

std::size_t allowed_cores() {
  return std::min(cores_by_affinity(), tightest_limit("cpu", quota_of));
}

std::optional<std::size_t> total_host_memory() { return meminfo_bytes("MemTotal"); }

std::optional<std::size_t> allowed_memory() {
  const std::size_t bytes = std::min({total_host_memory().value_or(kUnlimited),
                                      tightest_limit("memory", memory_limit_of), data_limit()});
  return bytes != kUnlimited ? std::optional(bytes) : std::nullopt;
}

std::optional<std::size_t> available_host_memory() { return meminfo_bytes("MemAvailable"); }

bool is_on_network(const std::filesystem::path& path) noexcept {
  struct statfs status{};
  if (statfs(path.c_str(), &status) != 0) {
    return false;
  }
#if defined(__linux__)
  constexpr std::array<std::uint32_t, 11> kNetworkTypes{
      0x6969,      // NFS
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
      0x00C36400,  // Ceph
      0x01021997,  // 9P
      0x5346414F,  // OpenAFS
      0x6B414653,  // AFS
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x65735546,  // FUSE, as for sshfs, GlusterFS and mounted buckets
  };
  return std::ranges::count(kNetworkTypes, static_cast<std::uint32_t>(status.f_type)) > 0;
#else
  return (status.f_flags & MNT_LOCAL) == 0;
#endif
}

std::optional<std::string> processor_name() { return read_field("/proc/cpuinfo", "model name"); }

std::optional<std::string> processor_architecture() {
  utsname system{};
  return uname(&system) == 0 ? std::optional<std::string>(system.machine) : std::nullopt;
}

}  // namespace nearfield::platform
