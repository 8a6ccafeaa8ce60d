#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace nearfield {

/// Cosine and dot scores are similarities: higher is better. A Euclidean score is the distance,
/// not squared: lower is better.
///
/// A Hamming score is the number of bits that differ: lower is better. Its vectors are packed bits:
/// each element is a byte, from 0 to 255, and the dimension counts bits, eight to an element. They
/// are stored as they are, and their storage is kBit.
enum class Metric : std::uint8_t { kCosine, kDot, kEuclidean, kHamming };

/// How rows are stored. kF32 keeps the input bit for bit. kF16 rounds it; under cosine, input of
/// another type is scaled to unit length first. The others are quantized (see Quantized): kInt8 to
/// a byte per value, kPq (product quantization) to a byte per few values, and kBit to a bit per
/// value.
enum class Storage : std::uint8_t { kF32, kF16, kInt8, kPq, kBit };

/// kFlat is searched exactly, by a scan. kHnsw adds a graph, whose search is approximate.
enum class Index : std::uint8_t { kFlat, kHnsw };

/// How a search finds its rows: kScan reads all of them, kWalk follows a graph, and kScore reads
/// only those that pass the filter.
enum class Method : std::uint8_t { kScan, kWalk, kScore };

/// Where results go. kAuto follows the input. On the CPU and on Vulkan, all three give host arrays.
enum class Output : std::uint8_t { kAuto, kHost, kDevice };

/// The name that Python and the documentation use, such as "cosine" or "f16".
[[nodiscard]] std::string_view to_string(Metric metric) noexcept;
[[nodiscard]] std::string_view to_string(Storage storage) noexcept;
[[nodiscard]] std::string_view to_string(Index index) noexcept;
[[nodiscard]] std::string_view to_string(Method method) noexcept;
[[nodiscard]] std::string_view to_string(Output output) noexcept;

/// The inverse of to_string, for the enumerations above and Originals. Throws kInvalidArgument,
/// listing the choices.
template <class Enum>
[[nodiscard]] Enum from_string(std::string_view name);

/// Which memory an array is in. The caller's arrays are never in Vulkan memory: on a Vulkan device,
/// calls take and return host arrays.
struct Location {
  enum class Kind : std::uint8_t { kHost, kCuda, kHip, kVulkan };

  Kind kind = Kind::kHost;
  int ordinal = 0;

  [[nodiscard]] static constexpr Location cuda(int ordinal = 0) noexcept {
    return {.kind = Kind::kCuda, .ordinal = ordinal};
  }
  [[nodiscard]] static constexpr Location hip(int ordinal = 0) noexcept {
    return {.kind = Kind::kHip, .ordinal = ordinal};
  }
  [[nodiscard]] constexpr bool is_host() const noexcept { return kind == Kind::kHost; }
  friend bool operator==(const Location&, const Location&) = default;
};

/// The id of the device that has this memory, such as "cpu" or "cuda:0".
[[nodiscard]] std::string to_string(Location location);

/// A cudaStream_t or a hipStream_t of the caller's. Null is the default stream, on which a call
/// with device arrays runs unless it is given another. The CPU and Vulkan ignore streams.
struct Stream {
  void* handle = nullptr;

  friend bool operator==(const Stream&, const Stream&) = default;
};

/// A limit on a call's duration, after which it throws kTimeout.
using Timeout = std::optional<std::chrono::duration<double>>;

/// Called on the calling thread as a long call advances. `total` is 0 while it is unknown.
using Progress =
    std::function<void(std::string_view stage, std::uint64_t done, std::uint64_t total)>;

/// Called on the calling thread every few tens of milliseconds. Throw from it to cancel the call.
using Interrupt = std::function<void()>;

inline constexpr std::size_t kMaxDim = 65'536;
inline constexpr std::size_t kMaxRows = (std::size_t{1} << 32) - 2;
inline constexpr std::size_t kMaxResults = std::size_t{1} << 31;

/// The library's version, such as "0.1.0".
[[nodiscard]] std::string_view version() noexcept;

}  // namespace nearfield
