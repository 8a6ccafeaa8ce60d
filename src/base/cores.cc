#include <algorithm>
#include <atomic>
#include <cstddef>

#include "base/parallel.h"
#include "base/platform/host.h"
#include "base/process.h"

namespace nearfield {
namespace {

/// Caches available_cores(), which reads files and is too slow for every call.
struct CountedCores {
  std::atomic<std::size_t> count{available_cores()};
};

constinit std::atomic<std::size_t> chosen_threads{0};
constinit thread_local bool takes_half = false;

}  // namespace

std::size_t available_cores() { return std::max<std::size_t>(1, platform::allowed_cores()); }

std::size_t thread_count() {
  const std::size_t chosen = chosen_threads;
  const std::size_t all = chosen != 0 ? chosen : per_process<CountedCores>().count.load();
  return takes_half ? (all + 1) / 2 : all;
}

void set_modest(bool modest) noexcept { takes_half = modest; }
bool is_modest() noexcept { return takes_half; }

void set_thread_count(std::size_t threads) {
  if (threads == 0) {
    per_process<CountedCores>().count = available_cores();
  }
  chosen_threads = threads;
}

}  // namespace nearfield
