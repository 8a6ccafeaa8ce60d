#include "runtime/statistics.h"

#include <array>
#include <string_view>
#include <utility>

#include "nearfield/stats.h"
#include "runtime/backends.h"
#include "runtime/health.h"
#include "runtime/histogram.h"
#include "runtime/per_device.h"
#include "runtime/registry.h"

namespace nearfield::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::string_view kPrefix = "nearfield.";
constexpr std::array<const char*, Operation::kKinds> kNames{
    "nearfield.search", "nearfield.neighbors", "nearfield.within", "nearfield.scores",
    "nearfield.gather", "nearfield.topk",      "nearfield.build",  "nearfield.load",
    "nearfield.save",   "nearfield.write"};

struct CallCounts {
  std::atomic<std::uint64_t> errors;
  std::atomic<std::uint64_t> items;
  std::atomic<std::uint64_t> nanoseconds;
  Histogram times;
};
using DeviceCalls = std::array<CallCounts, Operation::kKinds>;

constinit std::atomic<bool> is_counting{true};
constinit thread_local Operation* innermost = nullptr;

CallStats summary(const CallCounts& counts, std::string_view name, const compute::Device& device) {
  constexpr double kNanosecond = 1e-9;
  const double seconds = static_cast<double>(counts.nanoseconds) * kNanosecond;
  return {.operation = std::string(name.substr(kPrefix.size())),
          .device = device.id(),
          .calls = counts.times.count(),
          .errors = counts.errors,
          .items = counts.items,
          .seconds = seconds,
          .throughput = seconds > 0 ? static_cast<double>(counts.items) / seconds : 0,
          .p50 = counts.times.quantile(0.5) * kNanosecond,
          .p90 = counts.times.quantile(0.9) * kNanosecond,
          .p99 = counts.times.quantile(0.99) * kNanosecond};
}

MemoryStats memory_of(compute::Device& device) {
  using compute::Purpose;
  compute::Allocator& allocator = device.allocator();
  const compute::Budget& budget = allocator.budget();
  const compute::AllocatorStats own = allocator.stats(compute::MemoryKind::kDevice);
  const compute::AllocatorStats staging = allocator.stats(compute::MemoryKind::kStaging);
  const std::size_t total = std::max(budget.held(), own.in_use);
  const std::size_t requests = own.requests + staging.requests;
  return {
      .device = device.id(),
      .rows = allocator.in_use(Purpose::kRows),
      .graphs = allocator.in_use(Purpose::kGraphs),
      .filters = allocator.in_use(Purpose::kFilters),
      .results = allocator.in_use(Purpose::kResults),
      .scratch = allocator.in_use(Purpose::kScratch),
      .pooled = total - own.in_use,
      .total = total,
      .peak = budget.peak(),
      .limit = budget.limit() != compute::kNoLimit ? std::optional(budget.limit()) : std::nullopt,
      .staging = staging.in_use,
      .requests = requests,
      .reused = requests - std::min(requests, own.acquisitions + staging.acquisitions)};
}

RoutingStats routing_of(const compute::Device& gpu) {
  const RoutingCounts& counts = routing_counts(gpu);
  return {.device = gpu.id(),
          .to_gpu = counts.to_gpu,
          .to_cpu = counts.to_cpu,
          .streamed = counts.streamed,
          .fallbacks = counts.fallbacks,
          .failures = counts.failures,
          .spilled_bytes = counts.spilled_bytes,
          .returned_bytes = counts.returned_bytes,
          .in_use = Health(gpu).is_in_use()};
}

}  // namespace

Operation::Operation(Kind kind, std::size_t items, Clock::time_point start)
    : kind_(kind), items_(items), outer_(std::exchange(innermost, this)) {
  if (is_counting.load(std::memory_order_relaxed)) {
    start_ = start != Clock::time_point() ? start : Clock::now();
  }
  begin_range(kNames[kind]);
}

Operation::~Operation() {
  end_range();
  innermost = outer_;
  if (start_ == Clock::time_point()) {
    return;
  }
  const auto nanoseconds =
      static_cast<std::uint64_t>(std::chrono::nanoseconds(Clock::now() - start_).count());
  try {
    CallCounts& counts =
        per_device<DeviceCalls>(device_ != nullptr ? *device_ : cpu_device())[kind_];
    if (std::uncaught_exceptions() > exceptions_) {
      ++counts.errors;
      return;
    }
    counts.items.fetch_add(items_, std::memory_order_relaxed);
    counts.nanoseconds.fetch_add(nanoseconds, std::memory_order_relaxed);
    counts.times.add(nanoseconds);
  } catch (...) {  // NOLINT(bugprone-empty-catch): without memory for its counts, a call has none.
  }
}

void Operation::runs_on(const compute::Device& device) noexcept {
  if (innermost != nullptr) {
    innermost->device_ = &device;
  }
}

void set_statistics(bool on) noexcept { is_counting = on; }

RoutingCounts& routing_counts(const compute::Device& gpu) { return per_device<RoutingCounts>(gpu); }

}  // namespace nearfield::runtime

namespace nearfield {

Stats stats() {
  Stats all;
  for (compute::Device* device : runtime::known_devices()) {
    const auto& calls = runtime::per_device<runtime::DeviceCalls>(*device);
    for (std::size_t kind = 0; kind < calls.size(); ++kind) {
      CallStats counted = runtime::summary(calls[kind], runtime::kNames[kind], *device);
      if (counted.calls + counted.errors > 0) {
        all.calls.push_back(std::move(counted));
      }
    }
    all.memory.push_back(runtime::memory_of(*device));
    if (!device->is_cpu()) {
      all.routing.push_back(runtime::routing_of(*device));
    }
  }
  return all;
}

void reset_stats() {
  for (compute::Device* device : runtime::known_devices()) {
    for (runtime::CallCounts& counts : runtime::per_device<runtime::DeviceCalls>(*device)) {
      counts.errors = counts.items = counts.nanoseconds = 0;
      counts.times.clear();
    }
    runtime::RoutingCounts& routed = runtime::routing_counts(*device);
    routed.to_gpu = routed.to_cpu = routed.streamed = routed.fallbacks = routed.failures = 0;
    routed.spilled_bytes = routed.returned_bytes = 0;
    device->allocator().reset_peak();
    device->allocator().reset_counts();
  }
}

}  // namespace nearfield
