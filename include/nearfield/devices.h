#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace nearfield {

/// A device as it is now. What it does not tell is empty.
struct DeviceInfo {
  std::string id{};  ///< What CorpusOptions::device takes.
  std::string name{};
  std::string backend{};
  std::optional<std::size_t> total_memory{};  ///< Bytes.
  std::optional<std::size_t> free_memory{};
  std::optional<std::string> driver{};
  std::optional<std::string> architecture{};
  std::optional<std::size_t> compute_units{};  ///< Multiprocessors, or the cores that may be used.
  std::optional<std::size_t> max_threads{};    ///< Of a GPU block, or of a call on the CPU.
  std::optional<std::size_t> shared_memory{};  ///< The most bytes that a GPU block can have.
  std::optional<std::string> pci_id{};
  std::vector<std::string> features{};
};

struct BackendInfo {
  std::string name{};
  bool built = false;      ///< Whether this build of nearfield includes it.
  bool available = false;  ///< Whether it has a device that can be used.
  std::string reason{};    ///< Why not; empty if it is available.
};

/// The usable devices, best first. The CPU is always among them, and only software drivers come
/// after it. A GPU that several back ends can use is listed under the first.
[[nodiscard]] std::vector<DeviceInfo> devices();

[[nodiscard]] std::vector<BackendInfo> backends();

inline constexpr double kMeasuredThreshold = -1;

struct Configuration {
  /// The most threads that a call uses, the caller's among them. 0, the initial setting, means
  /// every core that the process may use.
  std::optional<std::size_t> threads{};
  /// The most bytes that nearfield holds of each GPU. 0, the initial setting, means no limit.
  std::optional<std::size_t> memory_limit{};
  /// "auto" takes the GPU for calls of at least so many rows x dimensions x queries, and the CPU
  /// for others, wherever both have the rows. kMeasuredThreshold, the initial setting, goes by
  /// times.
  std::optional<double> gpu_threshold{};
  /// Whether calls are counted and timed for stats(). Initially they are.
  std::optional<bool> statistics{};
};

/// The threshold that was configured. Failing that, the one with which "auto" starts for a single
/// query on f32 rows, by its calibration; infinity without a usable GPU.
[[nodiscard]] double gpu_threshold();

/// Changes the settings that are given, for the whole process.
void configure(const Configuration& configuration);

/// Waits for the GPUs, and gives back the workspaces and buffers that are kept for reuse.
void trim();

}  // namespace nearfield
