#include "runtime/router.h"

#include <atomic>
#include <bit>
#include <cmath>
#include <mutex>
#include <unordered_map>

#include "base/errors.h"
#include "nearfield/devices.h"
#include "runtime/bandit.h"
#include "runtime/calibration.h"
#include "runtime/health.h"
#include "runtime/per_device.h"
#include "runtime/registry.h"
#include "runtime/statistics.h"

namespace nearfield::runtime {
namespace {

constexpr std::size_t kCpu = 0;
constexpr std::size_t kGpu = 1;
constexpr std::size_t kMostKinds = 4096;

struct History {
  std::mutex mutex;
  std::unordered_map<CallKind, Bandit> kinds;
};

constinit std::atomic<double> fixed_threshold{kMeasuredThreshold};

/// Avoids concat, whose ostringstream is too slow for calls that take microseconds.
std::string explain(const Bandit::Turn& turn, const Bandit::Seconds& expected) {
  std::string text;
  text.reserve(128);
  text += turn.is_trial ? "the slower device is being timed again; such calls take about "
                        : "such calls take about ";
  text += std::to_string(std::llround(expected[kCpu] * 1e6));
  text += " us on the CPU and ";
  text += std::to_string(std::llround(expected[kGpu] * 1e6));
  text += " us on the GPU";
  return text;
}

}  // namespace

CallKind kind_of(std::initializer_list<double> sizes) noexcept {
  CallKind kind = 0;
  for (const double size : sizes) {
    // The exponent and the first bit of the fraction.
    kind =
        (std::rotl(kind, 23) + (std::bit_cast<std::uint64_t>(size) >> 51)) * 0x9E37'79B9'7F4A'7C15;
  }
  return kind;
}

Route::Route(compute::Device& gpu, CallKind kind, double work, const Prediction& predict)
    : gpu_(gpu), kind_(kind) {
  if (const double threshold = fixed_threshold; threshold != kMeasuredThreshold) {
    is_to_gpu_ = work >= threshold;
    reason_ = is_to_gpu_ ? "the call's work reaches gpu_threshold"
                         : "the call's work is below gpu_threshold";
  } else {
    auto& history = per_device<History>(gpu);
    std::unique_lock lock(history.mutex);
    auto found = history.kinds.find(kind);
    if (found == history.kinds.end()) {
      lock.unlock();
      const Bandit fresh({calibration(cpu_device()).seconds(predict(cpu_device())),
                          calibration(gpu).seconds(predict(gpu))});
      lock.lock();
      if (history.kinds.size() >= kMostKinds) {
        history.kinds.clear();
      }
      found = history.kinds.try_emplace(kind, fresh).first;
    }
    const Bandit::Turn turn = found->second.next();
    const Bandit::Seconds expected = found->second.expected();
    lock.unlock();
    is_to_gpu_ = turn.arm == kGpu;
    reason_ = explain(turn, expected);
  }
  RoutingCounts& counts = routing_counts(gpu);
  (is_to_gpu_ ? counts.to_gpu : counts.to_cpu).fetch_add(1, std::memory_order_relaxed);
}

void Route::took(double seconds) const {
  auto& history = per_device<History>(gpu_);
  const std::scoped_lock lock(history.mutex);
  if (const auto found = history.kinds.find(kind_); found != history.kinds.end()) {
    found->second.record(is_to_gpu_ ? kGpu : kCpu, seconds);
  }
}

void set_gpu_threshold(double work) noexcept { fixed_threshold = work; }

}  // namespace nearfield::runtime

namespace nearfield {

double gpu_threshold() {
  if (const double fixed = runtime::fixed_threshold; fixed != kMeasuredThreshold) {
    return fixed;
  }
  compute::Device& best = runtime::best_device().front();
  if (best.is_cpu() || !runtime::Health(best).is_in_use()) {
    return HUGE_VAL;
  }
  try {
    compute::Device& cpu = runtime::cpu_device();
    const auto seconds_per_term = [](compute::Device& device) {
      return runtime::calibration(device).pace * sizeof(float) / device.speeds().read_bytes;
    };
    const double gain = seconds_per_term(cpu) - seconds_per_term(best);
    const double delay = runtime::calibration(best).latency - runtime::calibration(cpu).latency;
    return gain > 0 ? std::ceil(std::max(delay, 0.0) / gain) : HUGE_VAL;
  } catch (const DeviceFault&) {
    return HUGE_VAL;
  }
}

}  // namespace nearfield
