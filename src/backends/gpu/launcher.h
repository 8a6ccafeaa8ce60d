#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <tuple>
#include <vector>

#include "backends/gpu/backend.h"
#include "backends/gpu/handles.h"
#include "backends/gpu/launch_limit.h"
#include "backends/gpu/platform/runtime.h"
#include "compute/device.h"

namespace nearfield::gpu {

using platform::Launch;

/// Atomic counters for the blocks that share a piece of work: how many have finished, and how many
/// runs of rows they have claimed.
struct Counters {
  std::uint32_t arrivals;
  std::uint32_t tickets;
};

/// The items that one of several launches works on.
struct ItemRange {
  std::size_t first = 0;
  std::size_t end = 0;
};

/// Launches one queue's kernels, and times them on request. Use it with the GPU current.
class Launcher {
 public:
  /// The most blocks in a launch that uses counters().
  static constexpr unsigned kMostCountedBlocks = 1024;

  static constexpr unsigned kZeroedWords = 512;

  Launcher(Gpu gpu, const platform::Capabilities& capabilities, const Tuning& tuning,
           compute::Allocator& allocator)
      : gpu_(gpu),
        capabilities_(capabilities),
        tuning_(tuning),
        limit_(capabilities, tuning),
        allocator_(allocator) {}

  [[nodiscard]] const platform::Capabilities& capabilities() const noexcept {
    return capabilities_;
  }
  [[nodiscard]] const Tuning& tuning() const noexcept { return tuning_; }
  [[nodiscard]] const LaunchLimit& limit() const noexcept { return limit_; }
  [[nodiscard]] Stream stream() const noexcept { return stream_; }
  void set_stream(Stream stream) noexcept { stream_ = stream; }

  /// How many blocks of this shape the GPU runs at once.
  [[nodiscard]] unsigned resident_blocks(const Launch& launch);

  /// Runs a kernel whose blocks loop over `items` pieces of work, by default with no more blocks
  /// than run at once. Does nothing if there are no items.
  template <class Args>
  void run(const Launch& launch, std::size_t items, const Args& args) {
    run_untyped(launch, items, &args);
  }

  /// Runs a kernel as often as it takes to get through `items`, with at most `per_launch` items
  /// and `most_blocks` blocks each time. The kernel finds its ItemRange in `args.items`.
  template <class Args>
  void run_in_parts(const Launch& launch, std::size_t items, std::size_t per_launch,
                    std::size_t most_blocks, Args args) {
    for (std::size_t first = 0; first < items; first += per_launch) {
      args.items = {.first = first, .end = std::min(first + per_launch, items)};
      run(launch, std::min(args.items.end - first, most_blocks), args);
    }
  }

  /// One Counters for every two blocks. They are zero between launches: a kernel resets those it
  /// uses.
  [[nodiscard]] Counters* counters();
  /// kZeroedWords more that are zero between launches, for any use.
  [[nodiscard]] std::uint32_t* zeroed_words() {
    return reinterpret_cast<std::uint32_t*>(counters() + kMostCountedBlocks / 2);
  }
  [[nodiscard]] std::size_t overhead() const noexcept { return counters_.allocated(); }

  /// Times the kernels from here on.
  void start_profile();
  /// Stops timing, and sums up the kernels by name. They must have finished.
  [[nodiscard]] std::vector<KernelReport> end_profile();
  void cancel_profile() noexcept;

 private:
  struct Timed {
    Timed(Gpu gpu, const Launch& timed) : launch(timed), start(gpu, true), end(gpu, true) {}

    Launch launch;
    GpuEvent start;
    GpuEvent end;
  };

  [[nodiscard]] const platform::Resources& resources(const Launch& launch);
  void run_untyped(Launch launch, std::size_t items, const void* args);

  Gpu gpu_;
  platform::Capabilities capabilities_;
  Tuning tuning_;
  LaunchLimit limit_;
  compute::Allocator& allocator_;
  Stream stream_;
  compute::Buffer counters_;
  std::map<std::tuple<const void*, unsigned, std::size_t>, platform::Resources> resources_;
  bool profiling_ = false;
  std::list<Timed> timed_;
};

}  // namespace nearfield::gpu
