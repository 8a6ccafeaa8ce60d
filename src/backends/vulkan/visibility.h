// Vulkan's drivers ignore the variables with which users and schedulers hide GPUs from a process,
// such as CUDA_VISIBLE_DEVICES. This applies them to Vulkan's devices.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

namespace nearfield::vulkan {

/// PCI vendor ids.
inline constexpr std::uint32_t kAmd = 0x1002;
inline constexpr std::uint32_t kIntel = 0x8086;
inline constexpr std::uint32_t kNvidia = 0x10DE;

struct GpuIdentity {
  std::uint32_t vendor = 0;
  std::string uuid{};    ///< As format_uuid gives it. Empty if it is not known.
  std::string pci_id{};  ///< Such as "0000:0A:00.0". Empty if it is not known.
};

/// Gives a variable's value, or null if it is not set, as getenv does.
using Environment = std::function<const char*(const char* name)>;

/// The setting that hides `gpu`, such as `CUDA_VISIBLE_DEVICES=""`; empty if it is visible. `all`
/// has every device that Vulkan lists, `gpu` among them.
///
/// Vulkan does not number GPUs as their vendors' runtimes do. So a GPU counts as hidden unless the
/// variables certainly leave it visible.
[[nodiscard]] std::string hiding_setting(const GpuIdentity& gpu, std::span<const GpuIdentity> all,
                                         const Environment& environment);

}  // namespace nearfield::vulkan
