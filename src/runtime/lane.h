#pragma once

#include <memory>
#include <optional>

#include "compute/device.h"

namespace nearfield::runtime {

/// A queue with its scratch: what one call at a time needs in order to use a device.
struct Lane {
  explicit Lane(compute::Device& owner);

  compute::Device& device;
  std::unique_ptr<compute::Queue> queue;
  compute::Workspace scratch;
  compute::Workspace staging;

  /// The event after the last call, if the host did not wait for it, and that call's stream.
  compute::EventPtr unfinished;
  std::optional<Stream> stream;
  bool staging_in_use = false;  ///< Whether that call's work may still use `staging`.
};

struct ReturnLane {
  void operator()(Lane* lane) const noexcept;
};
using PooledLane = std::unique_ptr<Lane, ReturnLane>;

/// Lends a lane from the process's pool, so that corpora need no scratch of their own. It prefers
/// one that will not make `stream` wait for another stream's work.
[[nodiscard]] PooledLane borrow_lane(compute::Device& device, std::optional<Stream> stream);

/// Keeps the owner of an input alive until `event` is done and release_passed is next called.
void keep_until(compute::EventPtr event, std::shared_ptr<const void> owner);
void release_passed();

/// Frees the device's idle lanes. Returns whether any of them held scratch memory.
[[nodiscard]] bool drop_waiting_lanes(compute::Device& device);

/// Waits for every device that has been used, and frees what is kept for reuse.
void trim_lanes();

}  // namespace nearfield::runtime
