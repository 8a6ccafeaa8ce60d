#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "base/process.h"
#include "compute/device.h"

namespace nearfield::runtime {

/// A singleton T for each device, made on first use and never destroyed. Lock-free.
template <class T>
[[nodiscard]] T& per_device(const compute::Device& device) {
  using Table = std::array<std::atomic<T*>, 256>;
  auto& table = per_process<Table>();
  std::atomic<T*>& slot = table[device.number() % table.size()];
  T* value = slot.load(std::memory_order_acquire);
  if (value == nullptr) {
    auto fresh = std::make_unique<T>();
    if (slot.compare_exchange_strong(value, fresh.get(), std::memory_order_acq_rel)) {
      value = fresh.release();
    }
  }
  return *value;
}

}  // namespace nearfield::runtime
