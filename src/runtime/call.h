#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "compute/device.h"
#include "nearfield/matrix_view.h"
#include "runtime/lane.h"

namespace nearfield::runtime {

/// The most bytes that one step of a pipelined call moves through staging memory.
inline constexpr std::size_t kStepBytes = std::size_t{24} << 20;

/// One public call's use of a device. It brings the caller's arrays to the device and results back,
/// and keeps everything alive until the device's work is done, even if the call ends by throwing.
class Call {
 public:
  /// On destruction, frees the scratch and staging memory that was taken since construction.
  class Step {
   public:
    explicit Step(Call& call) : scratch_(call.lane_.scratch), staging_(call.lane_.staging) {}

   private:
    compute::Workspace::Scope scratch_;
    compute::Workspace::Scope staging_;
  };

  /// Borrows a lane from the pool, and runs on `stream` or, given none, on the lane's own.
  Call(compute::Device& device, std::optional<Stream> stream, Cancellation& cancellation);
  /// Uses the caller's own lane instead of one from the pool.
  Call(Lane& lane, std::optional<Stream> stream, Cancellation& cancellation);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  [[nodiscard]] compute::Device& device() const noexcept { return lane_.device; }
  [[nodiscard]] bool on_gpu() const noexcept { return !lane_.device.location().is_host(); }
  [[nodiscard]] Cancellation& cancellation() const noexcept { return cancellation_; }
  [[nodiscard]] compute::Context context() const noexcept { return {lane_.scratch, cancellation_}; }
  [[nodiscard]] Stream stream() const noexcept { return lane_.queue->stream(); }

  /// Call this for each operation, and do not cache the result: it marks the call as having
  /// unfinished work.
  [[nodiscard]] compute::Queue& queue() noexcept {
    unfinished_ = true;
    return *lane_.queue;
  }

  template <class T = std::byte>
  [[nodiscard]] compute::Buffer scratch(std::size_t count) {
    return lane_.scratch.take<T>(count);
  }

  /// Takes staging memory. Call finish() before the enclosing Step ends, unless the call ends there
  /// too.
  template <class T = std::byte>
  [[nodiscard]] compute::Buffer staging(std::size_t count) {
    staged_ = true;
    return lane_.staging.take<T>(count);
  }
  /// Whether unfinished work may use staging memory.
  [[nodiscard]] bool is_staged() const noexcept { return staged_; }

  /// The matrix where the device can read it: in place if it is there, else as a copy.
  [[nodiscard]] compute::Matrix input(const MatrixView& view);

  /// The matrix on the host: itself, or a copy that its view owns. Waits for a device array.
  [[nodiscard]] MatrixView to_host(const MatrixView& view);

  /// Returns a view that is cheap to transfer a few rows at a time. Any rows of a column-major
  /// matrix span nearly all its memory, so one on another GPU is copied to the host now, once.
  [[nodiscard]] MatrixView sliceable(const MatrixView& view);

  /// Copies `size` bytes from the host to where the device can read them.
  [[nodiscard]] compute::Buffer upload(const void* data, std::size_t size);
  template <class T>
  [[nodiscard]] compute::Buffer upload(std::span<T> values) {
    return upload(values.data(), values.size_bytes());
  }

  /// Finishes the work so far, and returns a copy of a buffer.
  template <class T>
  [[nodiscard]] std::vector<T> read_back(const compute::Buffer& buffer) {
    const Step step(*this);
    std::vector<T> values(buffer.size() / sizeof(T));
    queue().copy(output(values.data(), buffer.size(), Location{}), buffer);
    finish();
    return values;
  }

  /// Returns the buffer to which the device should write `size` bytes meant for `target`, which is
  /// on the device or on the host. A host target gets them in finish().
  [[nodiscard]] compute::Buffer output(void* target, std::size_t size, Location location);

  /// Keeps `owner` alive until the call's work on the device is done.
  void keep(std::shared_ptr<const void> owner);

  /// Orders later work after `event`.
  void wait(const compute::EventPtr& event);

  /// Blocks until the work so far is done, and delivers the host's outputs.
  void finish();

  /// Ends the call without waiting. Returns an event that follows its work.
  compute::EventPtr leave();

 private:
  struct Delivery {
    void* target;
    compute::Buffer staged;
  };

  void start(std::optional<Stream> stream);
  [[nodiscard]] compute::Buffer to_scratch(const compute::Buffer& staged);

  PooledLane pooled_;
  Lane& lane_;
  Cancellation& cancellation_;
  Step whole_{*this};
  std::vector<std::shared_ptr<const void>> kept_;
  std::vector<Delivery> deliveries_;
  bool unfinished_ = false;
  bool staged_ = false;
};

/// The stream of a call with arrays at these locations: the one asked for; else the default stream
/// if any array is on a GPU; else none, which lets calls from several threads overlap.
[[nodiscard]] std::optional<Stream> stream_for(std::optional<Stream> asked,
                                               std::initializer_list<Location> arrays);

}  // namespace nearfield::runtime
