#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "compute/operations.h"
#include "runtime/call.h"

namespace nearfield::index {

/// How rows of the type `source` are checked and converted for a table of this format.
[[nodiscard]] compute::Encoding encoding_for(const compute::RowFormat& format, DType source,
                                             bool is_for_codes = false);

/// Checks rows, and brings them from wherever they are into the blocks of one device.
class Ingest {
 public:
  /// Told that the call's rows before `end` are stored.
  using Report = std::function<void(std::size_t end)>;

  /// The flags are those of Builder::Options.
  Ingest(compute::RowFormat format, bool were_stored, bool is_for_codes)
      : format_(std::move(format)), were_stored_(were_stored), is_for_codes_(is_for_codes) {}

  /// Writes `source`, which has rows, into a block from its row `offset` on, and waits. Throws
  /// kInvalidArgument for the first bad one, counting from the call's row `number`.
  void store(runtime::Call& call, const MatrixView& source, std::size_t number,
             const compute::Block& block, std::uint32_t offset, const Report& report);

 private:
  void encode(runtime::Call& call, compute::EncodeArgs args);

  compute::RowFormat format_;
  bool were_stored_;
  bool is_for_codes_;
  /// A table without rows, once one is needed.
  std::shared_ptr<const compute::RowTable> codebook_;
};

}  // namespace nearfield::index
