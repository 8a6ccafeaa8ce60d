#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "nearfield/types.h"

namespace nearfield {

/// Where compressed storage keeps the rows that it was given: on the host as kF32, beside the codes
/// as kF16, or nowhere.
enum class Originals : std::uint8_t { kHost, kDevice, kNone };

/// "host", "device" or "none". from_string is its inverse.
[[nodiscard]] std::string_view to_string(Originals originals) noexcept;

/// The settings of a compressed storage.
///
/// A search ranks the codes, and then ranks the best few again by their originals. Without
/// originals its scores are estimates, `gather` decodes, and an exact search is refused.
struct Quantized {
  Storage kind = Storage::kInt8;  ///< kInt8, kPq or kBit.
  Originals originals = Originals::kHost;
  /// For kPq, the bytes of a code: at most the dimension. 0 stands for a quarter of that.
  std::size_t subspaces = 0;

  /// Throws kInvalidArgument for a setting that is out of range, as every call that takes them
  /// does.
  void check() const;

  friend bool operator==(const Quantized&, const Quantized&) = default;
};

}  // namespace nearfield
