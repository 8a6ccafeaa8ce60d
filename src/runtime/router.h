// Chooses between a GPU and the CPU for calls that both can answer.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>

#include "compute/device.h"

namespace nearfield::runtime {

/// A hash of a call's rough sizes. Calls of one kind take about the same time.
using CallKind = std::uint64_t;

/// The kind of a call with these sizes, each of which may vary by about a third.
[[nodiscard]] CallKind kind_of(std::initializer_list<double> sizes) noexcept;

/// The seconds that a call should take on a device, by Device::speeds.
using Prediction = std::function<double(const compute::Device& device)>;

/// The choice of device for one call. Different Routes may be used on different threads.
class Route {
 public:
  /// `work` is compared with Configuration::gpu_threshold. `predict` is called only for a kind not
  /// seen before. The first Route in a process calibrates both devices.
  Route(compute::Device& gpu, CallKind kind, double work, const Prediction& predict);

  [[nodiscard]] bool is_to_gpu() const noexcept { return is_to_gpu_; }
  /// Completes the sentence "on this device because ...".
  [[nodiscard]] const std::string& reason() const noexcept { return reason_; }

  /// Reports how long the call took, which informs later routes.
  void took(double seconds) const;

 private:
  compute::Device& gpu_;
  CallKind kind_;
  bool is_to_gpu_ = false;
  std::string reason_;
};

/// See Configuration::gpu_threshold.
void set_gpu_threshold(double work) noexcept;

}  // namespace nearfield::runtime
