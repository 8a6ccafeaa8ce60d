#include "runtime/registry.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "base/errors.h"
#include "base/process.h"
#include "nearfield/devices.h"
#include "runtime/backends.h"
#include "runtime/pressure.h"

namespace nearfield::runtime {
namespace {

constexpr std::size_t kMostPartitions = 64;

constinit std::atomic<std::size_t> memory_limit{compute::kNoLimit};
constinit std::atomic<compute::Device*> preferred{nullptr};

/// Looks for each back end's devices when they are first asked for.
class Registry {
 public:
  const compute::Discovery& discovery(const Backend& backend) {
    Slot& slot = slots_[&backend - known_backends().data()];
    std::call_once(slot.once, [&] {
      slot.found = backend.discover != nullptr
                       ? backend.discover()
                       : compute::Discovery{.reason = "it is not part of this build"};
      const std::scoped_lock lock(mutex_);
      for (const auto& device : slot.found.devices) {
        enlist(*device);
      }
    });
    return slot.found;
  }

  compute::Device& add(std::unique_ptr<compute::Device> device) {
    const std::scoped_lock lock(mutex_);
    enlist(*added_.emplace_back(std::move(device)));
    return *added_.back();
  }

  std::vector<compute::Device*> known() {
    const std::scoped_lock lock(mutex_);
    return known_;
  }

  template <class Matches>
  compute::Device* find_added(Matches matches) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(added_, matches);
    return found != added_.end() ? found->get() : nullptr;
  }

 private:
  struct Slot {
    std::once_flag once;
    compute::Discovery found;
  };

  /// Under the lock.
  void enlist(compute::Device& device) {
    known_.push_back(&device);
    if (!device.is_cpu()) {
      device.allocator().budget().set_limit(memory_limit);
      device.allocator().set_relief(
          [&device](std::size_t bytes, unsigned steps) { return relieve(device, bytes, steps); });
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(known_backends().size());
  std::mutex mutex_;
  std::vector<std::unique_ptr<compute::Device>> added_;
  std::vector<compute::Device*> known_;
};

const compute::Discovery& discovery(const Backend& backend) {
  return per_process<Registry>().discovery(backend);
}

bool is_ordinal(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

compute::Device& device_of(const Backend& backend, std::string_view name) {
  const compute::Discovery& found = discovery(backend);
  std::string ids;
  for (const auto& device : found.devices) {
    if (name == backend.name || name == device->id()) {
      return *device;
    }
    ids += (ids.empty() ? "" : ", ") + device->id();
  }
  fail(ErrorCode::kDeviceError, "device \"", name,
       "\" is not available: ", ids.empty() ? found.reason : "this machine has " + ids);
}

compute::Device& named_device(std::string_view name, std::string_view argument) {
  const std::size_t colon = name.find(':');
  if (colon == std::string_view::npos || is_ordinal(name.substr(colon + 1))) {
    for (const Backend& backend : known_backends()) {
      if (backend.name == name.substr(0, colon)) {
        return device_of(backend, name);
      }
    }
  }
  if (compute::Device* added = per_process<Registry>().find_added(
          [&](const auto& device) { return device->id() == name; })) {
    return *added;
  }
  if (name == "metal") {
    fail(ErrorCode::kDeviceError, "device \"metal\" is not available: the name is reserved");
  }
  refuse(argument, " is \"", name, R"(", but it must be "auto", "cpu", "cuda", "hip", )",
         R"("vulkan" or an id like "cuda:1")");
}

Siting listed_devices(std::string_view names, std::string_view argument, const char* reason) {
  Siting siting{.reason = reason};
  for (std::size_t start = 0; start <= names.size();) {
    const std::size_t end = std::min(names.find(',', start), names.size());
    const std::string_view name = names.substr(start, end - start);
    if (name == "auto") {
      refuse(argument, R"( lists "auto", but a list must name its devices)");
    }
    if (siting.devices.size() == kMostPartitions) {
      refuse(argument, " lists more devices than the limit of ", kMostPartitions);
    }
    siting.devices.push_back(&named_device(name, argument));
    start = end + 1;
  }
  return siting;
}

}  // namespace

std::string Siting::name() const {
  std::string ids;
  for (const compute::Device* device : devices) {
    ids += (ids.empty() ? "" : ",") + device->id();
  }
  return ids;
}

compute::Device& Siting::front(Location location) const noexcept {
  const auto rank = [&](const compute::Device* device) {
    return std::pair(!device->location().is_host(), device->location() == location);
  };
  return **std::ranges::max_element(devices, {}, rank);
}

Choice best_device() {
  if (compute::Device* device = preferred) {
    return {device, "it is the best device here"};
  }
  std::string skipped;
  for (const Backend& backend : known_backends()) {
    const compute::Discovery& found = discovery(backend);
    if (!found.devices.empty() && !found.devices.front()->is_software()) {
      return {found.devices.front().get(), "it is the best device here" + skipped};
    }
    if (backend.discover != nullptr) {
      skipped +=
          concat(" (", backend.name, ": ",
                 found.devices.empty() ? found.reason : "there is only a software driver", ")");
    }
  }
  fail(ErrorCode::kDeviceError, "no device is available", skipped);
}

Siting choose_devices(std::string_view names, Location input) {
  if (names != "auto") {
    // A back end's bare name means the one of its devices that has the input.
    const bool has_input =
        !input.is_host() && device_at(input).id().starts_with(concat(names, ":"));
    return has_input ? Siting{{&device_at(input)}, "it was asked for"}
                     : listed_devices(names, "device", "it was asked for");
  }
  const bool has_preference = preferred != nullptr;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nearfield never sets the environment.
  const char* variable = has_preference ? nullptr : std::getenv("NEARFIELD_DEVICE");
  const std::string_view preset = variable != nullptr ? variable : "";
  if (!preset.empty() && preset != "auto") {
    return listed_devices(preset, "NEARFIELD_DEVICE", "NEARFIELD_DEVICE names it");
  }
  const auto [device, reason] = input.is_host() || has_preference
                                    ? best_device()
                                    : Choice{&device_at(input), "it held the input"};
  return {.devices = {device}, .reason = reason, .is_managed = !device->is_cpu()};
}

std::vector<DeviceInfo> without_repeats(const std::vector<DeviceInfo>& devices) {
  const auto lower = [](char digit) { return digit | 0x20; };
  std::vector<DeviceInfo> kept;
  for (const DeviceInfo& info : devices) {
    const auto is_same_gpu = [&](const DeviceInfo& earlier) {
      return earlier.pci_id && std::ranges::equal(*earlier.pci_id, *info.pci_id, {}, lower, lower);
    };
    // Only Vulkan repeats a GPU. Under CUDA or HIP, the parts of a divided one share an address.
    if (info.backend != "vulkan" || !info.pci_id || std::ranges::none_of(kept, is_same_gpu)) {
      kept.push_back(info);
    }
  }
  return kept;
}

std::vector<compute::Device*> known_devices() {
  static_cast<void>(cpu_device());
  return per_process<Registry>().known();
}

void set_memory_limit(std::size_t bytes) {
  memory_limit = bytes;
  for (compute::Device* device : known_devices()) {
    if (!device->is_cpu()) {
      device->allocator().budget().set_limit(bytes);
      enforce_budget(*device);
    }
  }
}

void prefer_device(compute::Device* device) noexcept { preferred = device; }

compute::Device& cpu_device() { return *discovery(known_backends().back()).devices.front(); }

compute::Device& device_at(Location location) {
  if (location.is_host()) {
    return cpu_device();
  }
  const auto is_there = [&](const auto& device) { return device->location() == location; };
  for (const Backend& backend : known_backends()) {
    const auto& devices = discovery(backend).devices;
    if (const auto found = std::ranges::find_if(devices, is_there); found != devices.end()) {
      return **found;
    }
  }
  if (compute::Device* added = per_process<Registry>().find_added(is_there)) {
    return *added;
  }
  return named_device(to_string(location), "an array's device");
}

compute::Device& add_device(std::unique_ptr<compute::Device> device) {
  return per_process<Registry>().add(std::move(device));
}

}  // namespace nearfield::runtime

namespace nearfield {

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos;
  for (const bool is_software : {false, true}) {
    for (const runtime::Backend& backend : runtime::known_backends()) {
      for (const auto& device : runtime::discovery(backend).devices) {
        if (device->is_software() == is_software) {
          infos.push_back(device->info());
        }
      }
    }
  }
  return runtime::without_repeats(infos);
}

std::vector<BackendInfo> backends() {
  std::vector<BackendInfo> infos;
  for (const runtime::Backend& backend : runtime::known_backends()) {
    const compute::Discovery& found = runtime::discovery(backend);
    infos.push_back({.name = std::string(backend.name),
                     .built = backend.discover != nullptr,
                     .available = !found.devices.empty(),
                     .reason = found.reason});
  }
  return infos;
}

}  // namespace nearfield
