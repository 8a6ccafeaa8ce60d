#pragma once

#include <memory>

#include "nearfield/types.h"

namespace nearfield::compute {

/// A point in a device's stream of work, like a cudaEvent_t. Thread-safe.
class Event {
 public:
  Event() = default;
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  virtual ~Event() = default;

  /// Whether the work before the event is done.
  [[nodiscard]] virtual bool done() const = 0;

  /// Makes later work on `stream` wait for the event. The host does not wait.
  virtual void order_before(Stream stream) const = 0;
};

/// Null stands for an event that is already done.
using EventPtr = std::shared_ptr<const Event>;

[[nodiscard]] inline bool is_done(const EventPtr& event) { return !event || event->done(); }

}  // namespace nearfield::compute
