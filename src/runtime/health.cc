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

constexpr unsigned kPatience = 3;
constexpr std::chrono::seconds kFirstRest{1};
constexpr std::chrono::seconds kLongestRest{300};
constexpr std::size_t kMostCauses = 64;

}  // namespace

struct Health::Record {
  std::atomic<unsigned> streak;
  std::atomic<Clock::time_point> rests_until;

  std::mutex mutex;  ///< Guards the rest, and changes to those.
  std::chrono::seconds next_rest = kFirstRest;
  std::set<std::string> logged;
};

Health::Health(const compute::Device& gpu) : gpu_(gpu), record_(per_device<Record>(gpu)) {}

bool Health::is_in_use() const noexcept {
  return record_.streak < kPatience || Clock::now() >= record_.rests_until.load();
}

void Health::succeeded() {
  if (record_.streak == 0) {
    return;
  }
  const std::scoped_lock lock(record_.mutex);
  record_.next_rest = kFirstRest;
  if (record_.streak.exchange(0) >= kPatience) {
    record_.logged.clear();
    write_log(LogLevel::kInfo, concat(gpu_.id(), " works again, and is back in use"));
  }
}

void Health::failed(const DeviceFault& fault) { note(fault, 0); }

void Health::lost(const DeviceFault& fault) { note(fault, kPatience); }

void Health::note(const DeviceFault& fault, unsigned least_streak) {
  const std::scoped_lock lock(record_.mutex);
  const bool is_full = fault.is_lack_of_memory();
  if (least_streak == 0 && record_.logged.size() < kMostCauses &&
      record_.logged.insert(is_full ? "" : fault.what()).second) {
    write_log(LogLevel::kWarning, concat(gpu_.id(), is_full ? " is full" : " has failed",
                                         ", so the CPU takes over: ", fault.what()));
  }
  if (is_full) {
    return;
  }
  ++routing_counts(gpu_).failures;
  // Calls that were under way when a rest began do not lengthen it.
  if (!is_in_use()) {
    return;
  }
  const unsigned before = record_.streak;
  const unsigned streak = std::clamp(before + 1, least_streak, kPatience);
  if (streak == kPatience) {
    record_.rests_until = Clock::now() + record_.next_rest;
    record_.next_rest = std::min(2 * record_.next_rest, kLongestRest);
  }
  record_.streak = streak;
  if (streak == kPatience && before < kPatience) {
    write_log(LogLevel::kWarning,
              concat(gpu_.id(), " is out of use, and will be tried again later"));
  }
}

void Health::end_rest() noexcept { record_.rests_until = Clock::time_point(); }

}  // namespace nearfield::runtime
