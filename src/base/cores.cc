#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "base/parallel.h"
#include "base/portable.h"
#include "base/process.h"

#if defined(__linux__)
#include <sched.h>
#endif

namespace nearfield {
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

/// The tightest quota on the process's control groups and their ancestors.
std::size_t cores_by_quota() {
  std::size_t cores = kUnlimited;
  std::ifstream groups("/proc/self/cgroup");
  std::string hierarchy;
  std::string controllers;
  std::string path;
  while (std::getline(groups, hierarchy, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, path)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    // A container may see its own group at the root, whatever the path says.
    std::filesystem::path group = is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    cores = std::min(cores, quota_of(group));
    for (const std::filesystem::path& name : std::filesystem::path(path).relative_path()) {
      group /= name;
      cores = std::min(cores, quota_of(group));
    }
  }
  return cores;
}

/// Caches available_cores(), which reads files and is too slow for every call.
struct CountedCores {
  std::atomic<std::size_t> count{available_cores()};
};

constinit std::atomic<std::size_t> chosen_threads{0};

}  // namespace

std::size_t available_cores() {
  return std::max<std::size_t>(1, std::min(cores_by_affinity(), cores_by_quota()));
}

std::size_t thread_count() {
  const std::size_t chosen = chosen_threads;
  return chosen != 0 ? chosen : per_process<CountedCores>().count.load();
}

void set_thread_count(std::size_t threads) {
  if (threads == 0) {
    per_process<CountedCores>().count = available_cores();
  }
  chosen_threads = threads;
}

}  // namespace nearfield
