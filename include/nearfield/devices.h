#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace nearfield {

/// A device's current properties. Those that its driver does not report are nullopt.
struct DeviceInfo {
  std::string id{};  ///< What CorpusOptions::device takes.
  std::string name{};
  std::string backend{};
  std::optional<std::size_t> total_memory{};  ///< Bytes.
  std::optional<std::size_t> free_memory{};
  std::optional<std::string> driver{};
  std::optional<std::string> architecture{};
  std::optional<std::size_t> compute_units{};  ///< Multiprocessors, or the cores that may be used.
  std::optional<std::size_t> max_threads{};    ///< Threads in a GPU block, or in a call on the CPU.
  std::optional<std::size_t> shared_memory{};  ///< The most bytes that a GPU block can have.
  std::optional<std::string> pci_id{};
  std::vector<std::string> features{};
};

struct BackendInfo {
  std::string name{};
  bool built = false;      ///< Whether this build of nearfield includes it.
  bool available = false;  ///< Whether it has a device that can be used.
  std::string reason{};    ///< Why it is unavailable; empty if it is available.
};

/// The usable devices, best first. The CPU is always among them, and only software drivers come
/// after it. A GPU that several back ends can use is listed under the first.
[[nodiscard]] std::vector<DeviceInfo> devices();

[[nodiscard]] std::vector<BackendInfo> backends();

inline constexpr double kMeasuredThreshold = -1;

struct Configuration {
  /// The most threads that a call uses, including the caller's. 0, the default, means every core
  /// that the process may use.
  std::optional<std::size_t> threads{};
  /// The most bytes that nearfield holds on each GPU. 0, the default, means no limit.
  std::optional<std::size_t> memory_limit{};
  /// Under "auto", when both the CPU and the GPU hold the rows, a call goes to the GPU if its rows
  /// x dimensions x queries reaches this. kMeasuredThreshold, the default, picks whichever device
  /// has been faster for similar calls.
  std::optional<double> gpu_threshold{};
  /// Whether calls are counted and timed for stats(). On by default.
  std::optional<bool> statistics{};
};

/// Returns the configured gpu_threshold. If none is set, returns the calibrated one that "auto"
/// starts with for a single query on f32 rows, or infinity without a usable GPU.
[[nodiscard]] double gpu_threshold();

/// Changes the settings that are given, for the whole process.
void configure(const Configuration& configuration);

/// Waits for the GPUs, and frees the workspaces and buffers that are pooled for reuse.
void trim();

}  // namespace nearfield
