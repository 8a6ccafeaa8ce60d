#include "runtime/selection.h"

#include <algorithm>

#include "base/errors.h"

namespace nearfield::runtime {

std::vector<compute::Device*> visible_devices(const compute::Discovery& found) {
  std::vector<compute::Device*> devices;
  for (const auto& device : found.devices) {
    if (device->why_hidden().empty()) {
      devices.insert(device->is_current() ? devices.begin() : devices.end(), device.get());
    }
  }
  return devices;
}

std::string why_no_hardware(const compute::Discovery& found) {
  for (const auto& device : found.devices) {
    if (std::string why = device->why_hidden(); !why.empty()) {
      return why;
    }
  }
  return found.devices.empty() ? found.reason : "there is only a software driver";
}

compute::Device* DeviceSearch::start_first(const std::vector<compute::Device*>& devices) {
  refusals_.clear();
  const auto pass_over = [&](const compute::Device& device, const std::string& why) {
    refusals_ += concat(refusals_.empty() ? "" : "; ", device.id(), ": ", why);
  };
  compute::Device* full = nullptr;
  for (compute::Device* device : devices) {
    try {
      if (!device->is_cpu() && std::ranges::any_of(refused_, [&](const DeviceInfo& refused) {
            return repeats(device->info(), refused);
          })) {
        pass_over(*device, "the same GPU has just failed to start under another back end");
        continue;
      }
      device->start();
      return device;
    } catch (const DeviceFault& fault) {
      pass_over(*device, fault.what());
      if (!fault.is_lack_of_memory()) {
        note_refusal(*device);
      } else if (full == nullptr) {
        full = device;
      }
    } catch (const Error& error) {
      pass_over(*device, error.what());
    }
  }
  return full;
}

void DeviceSearch::note_refusal(const compute::Device& device) {
  try {
    refused_.push_back(device.info());
  } catch (const DeviceFault&) {  // NOLINT(bugprone-empty-catch): no back end will start it.
  }
}

bool repeats(const DeviceInfo& info, const DeviceInfo& earlier) {
  const auto lower = [](char digit) { return digit | 0x20; };
  // Only Vulkan lists a GPU again. Under CUDA or HIP, the partitions of one GPU share a PCI
  // address.
  return info.backend == "vulkan" && info.pci_id && earlier.pci_id &&
         std::ranges::equal(*earlier.pci_id, *info.pci_id, {}, lower, lower);
}

}  // namespace nearfield::runtime
