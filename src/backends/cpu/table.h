#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "compute/row_table.h"

namespace nearfield::cpu {

/// A table that finds scattered rows without a branch to mispredict.
class CpuTable final : public compute::RowTable {
 public:
  struct Place {
    const std::byte* vector;
    const float* norm;  ///< For a code, Factors: its length, then its scale.
  };

  CpuTable(compute::RowFormat format, std::vector<compute::Block> stored)
      : RowTable(std::move(format), std::move(stored)) {
    if (this->format().is_coded()) {
      code_ = this->format().code_view(this->format().codebook->words.data());
      norm_pitch_ = 2;
    }
    for (const compute::Block& block : blocks()) {
      directory_.push_back(
          {block.vectors.address(), block.norms.address<float>(), block.stride, block.first_row});
    }
  }

  /// The downcast is safe: the CPU's operations only get tables that it made.
  [[nodiscard]] static const CpuTable& of(const compute::RowTable& table) {
    return static_cast<const CpuTable&>(table);  // NOLINT(*-static-cast-downcast)
  }

  [[nodiscard]] const compute::CodeView& code() const noexcept { return code_; }

  [[nodiscard]] Place locate(std::uint32_t row) const noexcept {
    const Entry* entry = directory_.data();
    for (std::size_t count = directory_.size(); count > 1; count -= count / 2) {
      entry += count / 2 * static_cast<std::size_t>(entry[count / 2].first_row <= row);
    }
    const std::size_t offset = row - entry->first_row;
    return {entry->vectors + offset * entry->stride, entry->norms + offset * norm_pitch_};
  }

 private:
  struct Entry {
    const std::byte* vectors;
    const float* norms;
    std::size_t stride;
    std::uint32_t first_row;
  };

  std::vector<Entry> directory_;
  compute::CodeView code_{};
  std::size_t norm_pitch_ = 1;
};

}  // namespace nearfield::cpu
