#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <utility>

namespace nearfield::python {

namespace nb = nanobind;

/// Releases the GIL for a scope. Unlike nanobind's guard, it does not abort the process when a
/// daemon thread comes back to an interpreter that has exited.
class ReleasedGil {
 public:
  ReleasedGil() noexcept;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();
};

/// Takes the GIL back for a scope, in a callback on a thread that is inside a ReleasedGil.
class HeldGil {
 public:
  HeldGil() noexcept;
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil();
};

template <class Function>
auto without_gil(const Function& function) {
  const ReleasedGil released;
  return function();
}

/// A library object that Python owns. Its destructor may wait for a device or for threads, so it
/// runs without the GIL.
template <class T>
class Owned {
 public:
  explicit Owned(T value) : value_(std::make_shared<T>(std::move(value))) {}
  /// Shares an object that C++ owns too.
  explicit Owned(std::shared_ptr<T> shared) : value_(std::move(shared)) {}
  Owned(Owned&&) noexcept = default;
  Owned& operator=(Owned&&) = delete;
  ~Owned() {
    if (value_) {
      const ReleasedGil released;
      value_ = nullptr;
    }
  }

  T* operator->() { return value_.get(); }
  const T* operator->() const { return value_.get(); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }

 private:
  std::shared_ptr<T> value_;
};

/// An owner that keeps `object` alive. It may be dropped on any thread, under any lock, even after
/// the interpreter has exited: dropping it only queues the reference, and never takes the GIL.
[[nodiscard]] std::shared_ptr<const void> keep_alive(nb::handle object);

/// Gives the queued references back to Python. Needs the GIL.
void release_dropped() noexcept;

/// An Interrupt that raises what Python's signal handlers raise, such as KeyboardInterrupt.
void check_signals();

/// Registers an atexit hook, after which dropped references no longer schedule calls into Python.
/// Called once, at import.
void watch_for_exit();

}  // namespace nearfield::python
