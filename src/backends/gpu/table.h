#pragma once

#include <memory>
#include <vector>

#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/views.h"
#include "compute/device.h"

namespace nearfield::gpu {

/// A block by itself: the first of its table.
[[nodiscard]] BlockView view_of(const compute::Block& block, std::uint32_t dim);

/// A table with the directory through which kernels find its blocks.
class GpuTable final : public compute::RowTable {
 public:
  /// Uploads the directory and any codebook on `queue`. Construct it with the GPU current.
  GpuTable(const compute::RowFormat& format, std::vector<compute::Block> blocks, bool for_hopper,
           compute::Allocator& allocator, compute::Queue& queue);

  /// Shares the directory of `sketched`, whose blocks these are, but for their sketches.
  GpuTable(const GpuTable& sketched, std::vector<compute::Block> blocks);

  /// The downcast is safe: a GPU's operations only get tables that it made.
  [[nodiscard]] static const GpuTable& of(const compute::RowTable& table) {
    return static_cast<const GpuTable&>(table);  // NOLINT(*-static-cast-downcast)
  }

  [[nodiscard]] const TableView& view() const noexcept { return view_; }

  /// Null unless the Hopper kernel can read the table.
  [[nodiscard]] const hopper::RowMaps* row_maps() const noexcept {
    return has_row_maps_ ? &row_maps_ : nullptr;
  }

  [[nodiscard]] std::shared_ptr<const RowTable> without_sketch() const override;

  [[nodiscard]] std::size_t overhead() const noexcept override {
    return directory_.allocated() + codebook_.allocated();
  }

 private:
  hopper::RowMaps row_maps_{};
  TableView view_{};
  compute::Buffer directory_;
  compute::Buffer codebook_;
  bool has_row_maps_ = false;
};

}  // namespace nearfield::gpu
