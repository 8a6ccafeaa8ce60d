#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "base/process.h"
#include "base/stopwatch.h"
#include "index/placement/failover.h"
#include "index/placement/version.h"
#include "runtime/pressure.h"
#include "runtime/router.h"

namespace nearfield::index {

/// Keeps a corpus's current Version, and decides which copy of the rows answers each call.
///
/// A GPU that is short of memory first drops the sketches. On named devices nothing else changes.
/// Under "auto", rows then spill to the host, return when the GPU has room, and are evacuated when
/// it fails. Thread-safe.
class Placement final : public runtime::Spillable {
 public:
  /// Who verifies the rows of a mapped file. See index/segment/verification.h.
  enum class Verifying : std::uint8_t {
    kAll,       ///< The placement verifies all the rows, before it hands them out.
    kByCaller,  ///< The caller verifies those that it reads.
  };
  /// Chooses between the GPU and a mirror, if there is one. The default is the GPU.
  struct Options {
    bool prefers_host = false;
    Verifying verifying = Verifying::kAll;
    /// If set, the router decides by speed.
    std::function<runtime::Route(const Segment& on_gpu, const Segment& on_host)> route{};
  };
  class Attempt;

  Placement(runtime::DeviceChoice devices, Version version);

  /// As Corpus::device.
  [[nodiscard]] const std::string& device_name() const noexcept;

  /// The current version. While it is held, its rows are not spilled to make room for others.
  [[nodiscard]] VersionPtr version() const;
  /// The version for a call that is about to read the rows. First returns them to a GPU that has
  /// room, or evacuates a GPU that is disabled. Throws in a forked child.
  [[nodiscard]] VersionPtr version_for_use(Cancellation& cancellation,
                                           Verifying verifying = Verifying::kAll) const;

  /// Returns `work(attempt)`. After a DeviceFault under "auto", frees memory or fails over to the
  /// CPU, and calls `work` again from the start.
  template <class Work>
  auto run(const Options& options, Cancellation& cancellation, const Work& work) const;

  /// Brings every row to the host, as a mirror or as the only shard. If it is cancelled, the next
  /// call resumes it. Throws RowsLost.
  VersionPtr evacuate(Cancellation& cancellation) const;
  /// Whether the last evacuation threw RowsLost.
  [[nodiscard]] bool is_lost() const noexcept { return is_lost_; }

  /// Whether another version can ever replace the first.
  [[nodiscard]] bool can_change() const noexcept { return can_change_; }
  /// Drops the sketches if a GPU has fewer than `bytes` to spare.
  void drop_sketches_to_fit(std::size_t bytes) const;

  [[nodiscard]] std::size_t spare_sketch_bytes(const compute::Device& gpu) const override;
  bool drop_sketches(const compute::Device& gpu) const override;
  [[nodiscard]] std::size_t spillable_bytes() const override;
  bool spill(std::size_t bytes) const override;

 private:
  using Clock = std::chrono::steady_clock;
  using MoveLock = std::unique_lock<std::timed_mutex>;
  enum class Direction : std::uint8_t { kToHost, kToGpu };

  [[nodiscard]] compute::Device& gpu() const noexcept { return *devices_.devices.front(); }
  /// The GPU memory that rows on the host may take now; 0 if they are to stay.
  [[nodiscard]] std::size_t room_to_return(const Segment& on_host,
                                           const Cancellation& cancellation) const;
  /// Holds back rows from returning to the GPU after a fault, so that they do not bounce.
  void back_off(const DeviceFault& fault) const noexcept;

  /// These three need the MoveLock. They take no cancellation, since an interrupt might call back
  /// into this corpus and wait for that lock.
  void evacuate_next_block() const;
  void install(Version next, Direction direction) const;
  /// Returns the version before.
  [[nodiscard]] VersionPtr replace(Version next) const;

  runtime::DeviceChoice devices_;
  std::string name_;
  bool has_graph_;
  bool can_change_;
  unsigned generation_ = fork_generation();

  mutable VersionPtr version_;  ///< If it can change, guarded by fork_safe_mutex(this).
  mutable std::timed_mutex moving_;
  mutable Blocks evacuated_;  ///< Keeps the copies of an unfinished evacuation. Guarded by moving_.
  mutable std::atomic<bool> is_evacuating_{false};
  mutable std::atomic<bool> is_lost_{false};
  /// No rows return before this time, unless the GPU's budget has grown past this capacity.
  mutable std::atomic<Clock::time_point> back_off_until_{};
  mutable std::atomic<std::size_t> back_off_capacity_{0};
};

/// One try at a call: the shards that are to answer it, and why those.
class Placement::Attempt {
 public:
  /// Whether one segment can answer the call alone: it has every row and, if the call has arrays on
  /// a GPU, is on that GPU.
  [[nodiscard]] bool is_direct(bool involves_gpu) const noexcept;

  Shards shards{};
  std::string_view reason{};  ///< Is appended to Plan::reason.
  /// A GPU through which the host's shard could be streamed, or null.
  compute::Device* streaming_gpu = nullptr;

 private:
  friend Placement;

  explicit Attempt(const Placement& placement) : placement_(placement) {}

  void begin(const Options& options, Cancellation& cancellation);
  void choose_under_auto(const Options& options, Cancellation& cancellation);
  void succeeded();
  /// Returns whether there is another way to try.
  [[nodiscard]] bool failed(const DeviceFault& fault);

  const Placement& placement_;
  VersionPtr version_;
  std::optional<runtime::Route> route_;
  std::optional<Stopwatch> watch_;
  bool has_spilled_ = false;
  bool has_let_sketch_go_ = false;
  std::string failure_;  ///< Why the call has given up on the GPU; empty until it does.
};

template <class Work>
auto Placement::run(const Options& options, Cancellation& cancellation, const Work& work) const {
  for (Attempt attempt(*this);;) {
    try {
      attempt.begin(options, cancellation);
      auto result = work(attempt);
      attempt.succeeded();
      return result;
    } catch (const DeviceFault& fault) {
      if (!attempt.failed(fault)) {
        throw;
      }
    }
  }
}

}  // namespace nearfield::index
