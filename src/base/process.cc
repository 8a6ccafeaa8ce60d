#include "base/process.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/platform/process.h"

namespace nearfield {

unsigned fork_generation() noexcept {
  static constinit std::atomic<unsigned> generation{0};
  [[maybe_unused]] static const bool registered =
      platform::on_fork({.in_child = [] { generation.fetch_add(1, std::memory_order_relaxed); }});
  return generation.load(std::memory_order_relaxed);
}

std::mutex& fork_safe_mutex(const void* object) noexcept {
  static std::array<std::mutex, 13> mutexes;
  constexpr auto kLock = [] { std::ranges::for_each(mutexes, &std::mutex::lock); };
  constexpr auto kUnlock = [] { std::ranges::for_each(mutexes, &std::mutex::unlock); };
  [[maybe_unused]] static const bool registered =
      platform::on_fork({.before = kLock, .in_parent = kUnlock, .in_child = kUnlock});
  return mutexes[reinterpret_cast<std::uintptr_t>(object) % mutexes.size()];
}

}  // namespace nearfield
