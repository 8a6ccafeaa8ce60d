// Frees a GPU's memory when it runs short: first scratch, and then rows that the host can hold.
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

  /// What it could give up now: nothing while it is in use.
  [[nodiscard]] virtual std::size_t spillable_bytes() const = 0;

  /// Gives up at least so many bytes, or all. Returns whether it gave up any.
  virtual bool spill(std::size_t bytes) const = 0;

  /// Makes it the most recently used.
  void touch() const noexcept;
  [[nodiscard]] std::uint64_t last_use() const noexcept { return last_use_; }

 private:
  mutable std::atomic<std::uint64_t> last_use_{0};
};

/// Lets it be spilled, for as long as it lives.
void offer_for_spilling(const compute::Device& gpu,
                        const std::shared_ptr<const Spillable>& spillable);

/// Takes one step towards having `bytes` available. Returns false if there is none to take, or if
/// all steps together would fall short.
[[nodiscard]] bool relieve(compute::Device& gpu, std::size_t bytes, unsigned earlier_steps);

/// Takes steps until they are. Returns whether they are.
[[nodiscard]] bool make_room(compute::Device& gpu, std::size_t bytes);

/// Frees what it can until the GPU's budget is kept.
void enforce_budget(compute::Device& gpu);

/// What rows that could be on the host leave free for searches.
[[nodiscard]] std::size_t headroom(compute::Device& gpu);

}  // namespace nearfield::runtime
