#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "nearfield/types.h"

namespace nearfield {

/// Where compressed storage keeps the uncompressed rows, for reranking: on the host as kF32, on the
/// codes' device as kF16, or nowhere.
enum class Originals : std::uint8_t { kHost, kDevice, kNone };

/// "host", "device" or "none". from_string is its inverse.
[[nodiscard]] std::string_view to_string(Originals originals) noexcept;

/// The quantization settings of a compressed storage.
///
/// A search ranks the codes, and then reranks the best few by their uncompressed *originals*.
/// Without originals, scores are estimates, `gather` returns decoded vectors, and an exact search
/// is refused.
struct Quantized {
  Storage kind = Storage::kInt8;  ///< kInt8, kPq or kBit.
  Originals originals = Originals::kHost;
  /// For kPq, the bytes per code: at most the dimension. 0 means a quarter of the dimension.
  std::size_t subspaces = 0;

  /// Throws kInvalidArgument if a setting is out of range. Calls that take a Quantized run this
  /// check.
  void check() const;

  friend bool operator==(const Quantized&, const Quantized&) = default;
};

}  // namespace nearfield
