#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "backends/cpu/sketch_batch.h"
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
      code_ = this->format().host_code_view();
      norm_pitch_ = 2;
    }
    for (const compute::Block& block : blocks()) {
      directory_.push_back(
          {block.vectors.address(), block.norms.address<float>(), block.stride, block.first_row,
           block.sketch ? SketchPlace::of(block, this->format().dim) : SketchPlace{}});
    }
  }

  /// The downcast is safe: the CPU's operations only get tables that it made.
  [[nodiscard]] static const CpuTable& of(const compute::RowTable& table) {
    return static_cast<const CpuTable&>(table);  // NOLINT(*-static-cast-downcast)
  }

  [[nodiscard]] std::shared_ptr<const RowTable> without_sketch() const override {
    return std::make_shared<CpuTable>(format(), blocks_without_sketch());
  }

  [[nodiscard]] const compute::CodeView& code() const noexcept { return code_; }

  [[nodiscard]] Place locate(std::uint32_t row) const noexcept {
    const Entry& entry = find(directory_, row);
    const std::size_t offset = row - entry.first_row;
    return {entry.vectors + offset * entry.stride, entry.norms + offset * norm_pitch_};
  }

  // The rest are for a table with a sketch.

  [[nodiscard]] std::size_t plane_bytes() const noexcept {
    return compute::plane_bytes(format().dim);
  }
  [[nodiscard]] const float* centre() const noexcept {
    return blocks().front().sketch.address<float>();
  }

  [[nodiscard]] SketchPlace locate_sketch(std::uint32_t row) const noexcept {
    const Entry& entry = find(directory_, row);
    return entry.sketch.after(row - entry.first_row, plane_bytes());
  }

  /// Refills `batch`, and prefetches what the rows' sketches have at this precision.
  void gather_sketches(std::span<const std::uint32_t> rows, compute::Precision precision,
                       SketchBatch& batch) const noexcept {
    const std::span directory(directory_);
    const std::size_t bytes = plane_bytes();
    const auto prefetch = [bytes](const std::byte* plane) {
      for (std::size_t at = 0; at < bytes; at += kCacheLine) {
        __builtin_prefetch(plane + at);
      }
      if (bytes % kCacheLine != 0) {
        __builtin_prefetch(plane + bytes - 1);
      }
    };
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Entry& entry = find(directory, rows[i]);
      const SketchPlace place = entry.sketch.after(rows[i] - entry.first_row, bytes);
      prefetch(place.high);
      if (precision == compute::Precision::kFine) {
        prefetch(place.low);
      }
      __builtin_prefetch(place.factors);
      __builtin_prefetch(&place.factors->fine_squares);
      batch.places[i] = place;
      batch.numbers[i] = rows[i];
    }
    batch.size = rows.size();
  }

 private:
  struct Entry {
    const std::byte* vectors;
    const float* norms;
    std::size_t stride;
    std::uint32_t first_row;
    SketchPlace sketch;
  };

  [[nodiscard]] static const Entry& find(std::span<const Entry> directory,
                                         std::uint32_t row) noexcept {
    const Entry* entry = directory.data();
    for (std::size_t count = directory.size(); count > 1; count -= count / 2) {
      entry += count / 2 * static_cast<std::size_t>(entry[count / 2].first_row <= row);
    }
    return *entry;
  }

  std::vector<Entry> directory_;
  compute::CodeView code_{};
  std::size_t norm_pitch_ = 1;
};

}  // namespace nearfield::cpu
