// The rules are those of "CUDA Environment Variables" in the CUDA Programming Guide, "GPU isolation
// techniques" in ROCm's documentation, and "Environment Variables" in that of Intel's DPC++.
//
// NVIDIA_VISIBLE_DEVICES is not read. The container runtime enforces it, for Vulkan too, and its
// numbers are those of the host and not of the container.
#include "backends/vulkan/visibility.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "base/errors.h"

namespace nearfield::vulkan {
namespace {

/// The parts of a list, in lower case and without spaces.
std::vector<std::string> entries_of(std::string_view list, char separator) {
  std::vector<std::string> entries(1);
  for (const char letter : list) {
    if (letter == separator) {
      entries.emplace_back();
    } else if (letter != ' ') {
      entries.back() += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
  }
  return entries;
}

/// Parses `entry` as a number below `count`; nullopt if it is not one.
std::optional<std::size_t> index_in(const std::string& entry, std::size_t count) {
  std::size_t index = 0;
  const char* end = entry.data() + entry.size();
  const auto [stop, error] = std::from_chars(entry.data(), end, index);
  return error == std::errc() && stop == end && index < count ? std::optional(index) : std::nullopt;
}

/// One vendor's GPUs in the order of their PCI addresses. Two drivers may list the same GPU.
std::vector<GpuIdentity> gpus_of(std::uint32_t vendor, std::span<const GpuIdentity> all) {
  std::vector<GpuIdentity> gpus;
  for (const GpuIdentity& gpu : all) {
    const bool is_repeat =
        !gpu.pci_id.empty() && std::ranges::count(gpus, gpu.pci_id, &GpuIdentity::pci_id) > 0;
    if (gpu.vendor == vendor && !is_repeat) {
      gpus.push_back(gpu);
    }
  }
  std::ranges::sort(gpus, {}, &GpuIdentity::pci_id);
  return gpus;
}

/// Whether a list of numbers has each of `count` GPUs, before any entry that is not one of them.
bool lists_all(std::string_view list, std::size_t count) {
  std::set<std::size_t> listed;
  for (const std::string& entry : entries_of(list, ',')) {
    const std::optional<std::size_t> index = index_in(entry, count);
    if (!index) {
      break;
    }
    listed.insert(*index);
  }
  return listed.size() == count;
}

/// Whether CUDA_VISIBLE_DEVICES shows `gpu`. CUDA takes numbers and prefixes of UUIDs, up to the
/// first entry that names no GPU. A MIG instance counts as such an entry here, as Vulkan would take
/// the whole GPU.
bool cuda_shows(std::string_view list, const GpuIdentity& gpu, std::span<const GpuIdentity> gpus,
                bool is_in_pci_order) {
  for (const std::string& entry : entries_of(list, ',')) {
    const auto is_named = [&](const GpuIdentity& other) {
      return entry.starts_with("gpu-") && entry != "gpu-" &&
             ("gpu-" + other.uuid).starts_with(entry);
    };
    if (const std::optional<std::size_t> index = index_in(entry, gpus.size())) {
      if (is_in_pci_order && gpus[*index].pci_id == gpu.pci_id) {
        return true;
      }
    } else if (std::ranges::count_if(gpus, is_named) != 1) {
      break;
    } else if (is_named(gpu)) {
      return true;
    }
  }
  return lists_all(list, gpus.size());
}

/// Whether a selector such as "level_zero:gpu;!opencl:*" leaves all of `count` GPUs to a back end
/// of oneAPI. One that has only terms with "!" starts from every device.
bool selector_shows(std::string_view selector, std::string_view backend, std::size_t count) {
  bool is_accepted = selector.starts_with('!');
  for (const std::string& term : entries_of(selector, ';')) {
    const bool discards = term.starts_with('!');
    const std::vector<std::string> sides = entries_of(term.substr(discards ? 1 : 0), ':');
    if (sides.size() != 2) {
      return false;
    }
    if (sides[0] != "*" && sides[0] != backend) {
      continue;
    }
    for (const std::string& device : entries_of(sides[1], ',')) {
      if (discards && device != "cpu" && device != "fpga") {
        return false;
      }
      is_accepted = is_accepted || device == "*" || device == "gpu";
    }
    // OpenCL's numbers count CPUs too.
    is_accepted = is_accepted || (backend == "level_zero" && lists_all(sides[1], count));
  }
  return is_accepted;
}

}  // namespace

std::string hiding_setting(const GpuIdentity& gpu, std::span<const GpuIdentity> all,
                           const Environment& environment) {
  const std::vector<GpuIdentity> gpus = gpus_of(gpu.vendor, all);
  std::string setting;
  const auto apply = [&](const char* name, const auto& shows) {
    const char* value = environment(name);
    if (setting.empty() && value != nullptr && !shows(value)) {
      setting = concat(name, "=\"", value, '"');
    }
  };
  const auto shows_all = [&](std::string_view list) { return lists_all(list, gpus.size()); };

  if (gpu.vendor == kNvidia) {
    const char* order = environment("CUDA_DEVICE_ORDER");
    const bool is_in_pci_order = order != nullptr && order == std::string_view("PCI_BUS_ID") &&
                                 std::ranges::count(gpus, "", &GpuIdentity::pci_id) == 0;
    apply("CUDA_VISIBLE_DEVICES",
          [&](std::string_view list) { return cuda_shows(list, gpu, gpus, is_in_pci_order); });
  } else if (gpu.vendor == kAmd) {
    apply("ROCR_VISIBLE_DEVICES", shows_all);
    apply("GPU_DEVICE_ORDINAL", shows_all);
    // HIP reads CUDA's variable if its own is not set.
    const bool has_own = environment("HIP_VISIBLE_DEVICES") != nullptr;
    apply(has_own ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES", shows_all);
  } else if (gpu.vendor == kIntel) {
    apply("ZE_AFFINITY_MASK", shows_all);
    apply("ONEAPI_DEVICE_SELECTOR", [&](std::string_view selector) {
      return selector_shows(selector, "level_zero", gpus.size()) ||
             selector_shows(selector, "opencl", gpus.size());
    });
  }
  return setting;
}

}  // namespace nearfield::vulkan
