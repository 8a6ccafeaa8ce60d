#include "runtime/health.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <set>
#include <string>

#include "base/log.h"
#include "runtime/per_device.h"
#include "runtime/statistics.h"

namespace nearfield::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned kFaultsToDisable = 3;
constexpr std::chrono::seconds kFirstBackOff{1};
constexpr std::chrono::seconds kLongestBackOff{300};
constexpr std::size_t kMostCauses = 64;

}  // namespace

struct Health::Shared {
  std::atomic<unsigned> streak;
  std::atomic<Clock::time_point> disabled_until;

  std::mutex mutex;  ///< Guards the members below, and writes to those above.
  std::chrono::seconds next_back_off = kFirstBackOff;
  std::set<std::string> logged;
};

Health::Health(const compute::Device& gpu) : gpu_(gpu), shared_(per_device<Shared>(gpu)) {}

bool Health::is_in_use() const noexcept {
  return shared_.streak < kFaultsToDisable || Clock::now() >= shared_.disabled_until.load();
}

void Health::succeeded() {
  if (shared_.streak == 0) {
    return;
  }
  const std::scoped_lock lock(shared_.mutex);
  shared_.next_back_off = kFirstBackOff;
  if (shared_.streak.exchange(0) >= kFaultsToDisable) {
    shared_.logged.clear();
    write_log(LogLevel::kInfo, concat(gpu_.id(), " works again, and is back in use"));
  }
}

void Health::failed(const DeviceFault& fault) { note(fault, 0); }

void Health::lost(const DeviceFault& fault) { note(fault, kFaultsToDisable); }

void Health::note(const DeviceFault& fault, unsigned least_streak) {
  const std::scoped_lock lock(shared_.mutex);
  const bool is_full = fault.is_lack_of_memory();
  if (least_streak == 0 && shared_.logged.size() < kMostCauses &&
      shared_.logged.insert(is_full ? "" : fault.what()).second) {
    write_log(LogLevel::kWarning, concat(gpu_.id(), is_full ? " is full" : " has failed",
                                         ", so the CPU takes over: ", fault.what()));
  }
  if (is_full) {
    return;
  }
  ++routing_counts(gpu_).failures;
  // Calls that were under way when a back-off period began do not lengthen it.
  if (!is_in_use()) {
    return;
  }
  const unsigned before = shared_.streak;
  const unsigned streak = std::clamp(before + 1, least_streak, kFaultsToDisable);
  if (streak == kFaultsToDisable) {
    shared_.disabled_until = Clock::now() + shared_.next_back_off;
    shared_.next_back_off = std::min(2 * shared_.next_back_off, kLongestBackOff);
  }
  shared_.streak = streak;
  if (streak == kFaultsToDisable && before < kFaultsToDisable) {
    write_log(LogLevel::kWarning,
              concat(gpu_.id(), " is out of use, and will be tried again later"));
  }
}

void Health::end_back_off() noexcept { shared_.disabled_until = Clock::time_point(); }

}  // namespace nearfield::runtime
