#include "runtime/registry.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <vector>

#include "base/errors.h"
#include "base/process.h"
#include "nearfield/devices.h"
#include "runtime/backends.h"
#include "runtime/pressure.h"
#include "runtime/selection.h"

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

  /// The caller holds `mutex_`.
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

[[noreturn]] void fail_unavailable(std::string_view name, std::string_view why) {
  fail(ErrorCode::kDeviceError, "device \"", name, "\" is not available: ", why);
}

/// What a back end's bare name, such as "cuda", means.
compute::Device& default_device_of(const Backend& backend) {
  const compute::Discovery& found = discovery(backend);
  std::vector<compute::Device*> devices = visible_devices(found);
  // A software driver does not stand in for a GPU that is hidden or will not start.
  if (!found.devices.empty() && !found.devices.front()->is_software()) {
    std::erase_if(devices, std::mem_fn(&compute::Device::is_software));
  }
  if (devices.empty()) {
    fail_unavailable(backend.name, why_no_hardware(found));
  }
  DeviceSearch search;
  compute::Device* device = search.start_first(devices);
  if (device == nullptr) {
    fail_unavailable(backend.name, search.refusals());
  }
  return *device;
}

compute::Device& device_with_id(const Backend& backend, std::string_view id) {
  const compute::Discovery& found = discovery(backend);
  std::string ids;
  for (const auto& device : found.devices) {
    if (device->id() == id) {
      DeviceSearch search;
      if (search.start_first({device.get()}) == nullptr) {
        fail_unavailable(id, search.refusals());
      }
      return *device;
    }
    ids += (ids.empty() ? "" : ", ") + device->id();
  }
  if (ids.empty()) {
    fail_unavailable(id, found.reason);
  }
  fail_unavailable(
      id, concat("this machine has ", ids, found.reason.empty() ? "" : " (" + found.reason + ")"));
}

compute::Device& named_device(std::string_view name, std::string_view argument) {
  const std::size_t colon = name.find(':');
  if (colon == std::string_view::npos || is_ordinal(name.substr(colon + 1))) {
    for (const Backend& backend : known_backends()) {
      if (backend.name == name.substr(0, colon)) {
        return name == backend.name ? default_device_of(backend) : device_with_id(backend, name);
      }
    }
  }
  if (compute::Device* added = per_process<Registry>().find_added(
          [&](const auto& device) { return device->id() == name; })) {
    return *added;
  }
  if (name == "metal") {
    fail_unavailable(name, "there is no Metal back end; try \"vulkan\"");
  }
  refuse(argument, " is \"", name, R"(", but it must be "auto", "cpu", "cuda", "hip", )",
         R"("vulkan" or an id like "cuda:1")");
}

DeviceChoice listed_devices(std::string_view names, std::string_view argument, const char* reason) {
  DeviceChoice choice{.reason = reason};
  for (std::size_t start = 0; start <= names.size();) {
    const std::size_t end = std::min(names.find(',', start), names.size());
    const std::string_view name = names.substr(start, end - start);
    if (name == "auto") {
      refuse(argument, R"( lists "auto", but a list must name its devices)");
    }
    if (choice.devices.size() == kMostPartitions) {
      refuse(argument, " lists more devices than the limit of ", kMostPartitions);
    }
    choice.devices.push_back(&named_device(name, argument));
    start = end + 1;
  }
  return choice;
}

}  // namespace

std::string DeviceChoice::name() const {
  std::string ids;
  for (const compute::Device* device : devices) {
    ids += (ids.empty() ? "" : ",") + device->id();
  }
  return ids;
}

compute::Device& DeviceChoice::front(Location location) const noexcept {
  const auto rank = [&](const compute::Device* device) {
    return std::pair(!device->location().is_host(), device->location() == location);
  };
  return **std::ranges::max_element(devices, {}, rank);
}

DeviceChoice best_device() {
  if (compute::Device* device = preferred) {
    return {{device}, "it is the best device here"};
  }
  DeviceSearch search;
  std::string skipped;
  for (const Backend& backend : known_backends()) {
    const compute::Discovery& found = discovery(backend);
    std::vector<compute::Device*> devices = visible_devices(found);
    std::erase_if(devices, std::mem_fn(&compute::Device::is_software));
    compute::Device* device = search.start_first(devices);
    if (!search.refusals().empty()) {
      skipped += concat(" (", search.refusals(), ")");
    }
    if (device != nullptr) {
      const bool is_threads_choice = devices.size() > 1 && device->is_current();
      return {
          {device},
          (is_threads_choice ? "it was the current GPU" : "it is the best device here") + skipped};
    }
    if (devices.empty() && backend.discover != nullptr) {
      skipped += concat(" (", backend.name, ": ", why_no_hardware(found), ")");
    }
  }
  fail(ErrorCode::kDeviceError, "no device is available", skipped);
}

DeviceChoice choose_devices(std::string_view names, Location input) {
  if (names != "auto") {
    // A back end's bare name means the one of its devices that has the input.
    const bool has_input =
        !input.is_host() && device_at(input).id().starts_with(concat(names, ":"));
    return has_input ? DeviceChoice{{&device_at(input)}, "it was asked for"}
                     : listed_devices(names, "device", "it was asked for");
  }
  const bool has_preference = preferred != nullptr;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nearfield never sets the environment.
  const char* variable = has_preference ? nullptr : std::getenv("NEARFIELD_DEVICE");
  const std::string_view preset = variable != nullptr ? variable : "";
  if (!preset.empty() && preset != "auto") {
    return listed_devices(preset, "NEARFIELD_DEVICE", "NEARFIELD_DEVICE names it");
  }
  DeviceChoice choice = input.is_host() || has_preference
                            ? best_device()
                            : DeviceChoice{{&device_at(input)}, "it held the input"};
  choice.is_auto_gpu = !choice.devices.front()->is_cpu();
  return choice;
}

std::vector<DeviceInfo> without_repeats(const std::vector<DeviceInfo>& devices) {
  std::vector<DeviceInfo> kept;
  for (const DeviceInfo& info : devices) {
    if (std::ranges::none_of(kept, [&](const auto& earlier) { return repeats(info, earlier); })) {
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
      for (const compute::Device* device : runtime::visible_devices(runtime::discovery(backend))) {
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
    const bool is_available = !runtime::visible_devices(found).empty();
    infos.push_back({.name = std::string(backend.name),
                     .built = backend.discover != nullptr,
                     .available = is_available,
                     .reason = is_available ? "" : runtime::why_no_hardware(found)});
  }
  return infos;
}

}  // namespace nearfield
