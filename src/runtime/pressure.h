// Frees a GPU's memory when it runs short: first idle scratch, then sketches, and then rows, which
// are spilled to the host in LRU order.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "compute/device.h"

namespace nearfield::runtime {

/// Something on a GPU that can move to the host. Thread-safe.
class Spillable {
 public:
  Spillable() { touch(); }
  Spillable(const Spillable&) = delete;
  Spillable& operator=(const Spillable&) = delete;
  virtual ~Spillable() = default;

  /// The size of the sketches on `gpu` that it can do without.
  [[nodiscard]] virtual std::size_t spare_sketch_bytes(const compute::Device& /*gpu*/) const {
    return 0;
  }
  /// Gives up those sketches, and returns whether it had any. Their memory is free once the calls
  /// that are using them have ended.
  virtual bool drop_sketches(const compute::Device& /*gpu*/) const { return false; }

  /// The GPU memory that spilling could free now; 0 while it is in use.
  [[nodiscard]] virtual std::size_t spillable_bytes() const = 0;

  /// Moves at least `bytes` to the host, or all that there is. Returns whether any moved.
  virtual bool spill(std::size_t bytes) const = 0;

  /// Marks this as the most recently used.
  void touch() const noexcept;
  [[nodiscard]] std::uint64_t last_use() const noexcept { return last_use_; }

 private:
  mutable std::atomic<std::uint64_t> last_use_{0};
};

/// Registers a candidate for spilling, for as long as it lives.
void offer_for_spilling(const compute::Device& gpu,
                        const std::shared_ptr<const Spillable>& spillable);

/// Takes one step towards having `bytes` available. Returns false if there is none to take, or if
/// all steps together would fall short.
[[nodiscard]] bool relieve(compute::Device& gpu, std::size_t bytes, unsigned earlier_steps);

/// How often this thread's requests have made a Spillable drop its sketches.
[[nodiscard]] std::uint64_t sketch_drops() noexcept;

/// Calls relieve until `bytes` are available. Returns whether that succeeded.
[[nodiscard]] bool make_room(compute::Device& gpu, std::size_t bytes);

/// Frees memory until the GPU is within its limit, or nothing more can be freed.
void enforce_budget(compute::Device& gpu);

/// The GPU memory that spillable rows should leave free for searches.
[[nodiscard]] std::size_t headroom(compute::Device& gpu);

}  // namespace nearfield::runtime
