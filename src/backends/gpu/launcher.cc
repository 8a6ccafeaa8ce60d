#include "backends/gpu/launcher.h"

#include <algorithm>

namespace nearfield::gpu {

constexpr std::size_t kMostBlocks = std::size_t{1} << 20;

const platform::Resources& Launcher::resources(const Launch& launch) {
  const std::tuple shape{launch.entry, launch.threads, launch.shared_memory};
  auto found = resources_.find(shape);
  if (found == resources_.end()) {
    found = resources_.emplace(shape, platform::prepare(launch)).first;
  }
  return found->second;
}

unsigned Launcher::resident_blocks(const Launch& launch) {
  return capabilities_.multiprocessors * resources(launch).blocks_per_multiprocessor;
}

void Launcher::run_untyped(Launch launch, std::size_t items, const void* args) {
  if (items == 0) {
    return;
  }
  const std::size_t most = launch.has_block_per_item ? kMostBlocks : resident_blocks(launch);
  const auto blocks = static_cast<unsigned>(std::min(items, most));
  const bool can_start_early = resources(launch).can_start_early;  // Also prepares the kernel.
  launch.starts_early = launch.starts_early && !profiling_ && can_start_early;
  if (!profiling_) {
    platform::launch(launch, blocks, args, stream_);
    return;
  }
  const Timed& timed = timed_.emplace_back(gpu_, launch);
  platform::record(timed.start.handle(), stream_);
  platform::launch(launch, blocks, args, stream_);
  platform::record(timed.end.handle(), stream_);
}

Counters* Launcher::counters() {
  if (!counters_) {
    const compute::Buffer zeros = allocator_.allocate(kMostCountedBlocks / 2 * sizeof(Counters) +
                                                      kZeroedWords * sizeof(std::uint32_t));
    platform::fill(zeros.address(), 0, zeros.size(), stream_);
    counters_ = zeros;
  }
  return counters_.address<Counters>();
}

void Launcher::start_profile() { profiling_ = true; }

std::vector<KernelReport> Launcher::end_profile() {
  std::vector<KernelReport> reports;
  for (const Timed& timed : timed_) {
    const Launch& launch = timed.launch;
    auto report = std::ranges::find_if(
        reports, [&](const KernelReport& seen) { return seen.name == launch.name; });
    if (report == reports.end()) {
      const platform::Resources& used = resources(launch);
      report = reports.insert(report, {.name = launch.name,
                                       .block_size = launch.threads,
                                       .registers = used.registers,
                                       .shared_memory = launch.shared_memory,
                                       .spilled_bytes = used.local_memory,
                                       .occupancy = used.occupancy});
    }
    ++report->launches;
    report->seconds += platform::seconds_between(timed.start.handle(), timed.end.handle());
  }
  cancel_profile();
  return reports;
}

void Launcher::cancel_profile() noexcept {
  profiling_ = false;
  timed_.clear();
}

}  // namespace nearfield::gpu
