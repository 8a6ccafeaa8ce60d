#include "backends/gpu/table.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace nearfield::gpu {
namespace {

static_assert(sizeof(hopper::TensorMap) + sizeof(BlockView) <= compute::kTableBytesPerBlock);

TableView describe(const compute::RowFormat& format, const std::vector<compute::Block>& blocks,
                   std::vector<BlockView>& views) {
  const bool padded = std::ranges::all_of(blocks, [](const auto& block) { return block.padded; });
  const std::size_t row_bytes = padded ? format.padded_bytes() : format.row_bytes();
  std::size_t addresses = row_bytes | compute::kRowAlignment;
  std::uint32_t rows = 0;
  std::uint32_t tiles = 0;
  for (const compute::Block& block : blocks) {
    BlockView& view = views.emplace_back(view_of(block, format.dim));
    view.first_tile = tiles;
    view.index = static_cast<std::uint32_t>(views.size() - 1);
    addresses |= reinterpret_cast<std::uintptr_t>(block.vectors.address()) | block.stride;
    rows += block.rows;
    tiles += ceil_div(block.rows, kTileRows);
  }
  return {.first = views.empty() ? BlockView{} : views.front(),
          .blocks = nullptr,
          .block_count = static_cast<std::uint32_t>(views.size()),
          .rows = rows,
          .tiles = tiles,
          .dim = format.dim,
          .row_bytes = static_cast<std::uint32_t>(row_bytes),
          .alignment = static_cast<std::uint32_t>(addresses & ~(addresses - 1)),
          .metric = format.metric,
          .storage = format.storage,
          .code = {},
          .centre = blocks.empty() ? nullptr : blocks.front().sketch.address<float>(),
          .plane_bytes = compute::plane_bytes(format.dim),
          .error_unit = compute::SketchFactors::error_unit(format.dim)};
}

}  // namespace

BlockView view_of(const compute::Block& block, std::uint32_t dim) {
  const compute::SketchLayout layout(dim, block.sketch_capacity);
  return {.vectors = block.vectors.address(),
          .norms = block.norms.address<float>(),
          .stride = block.stride,
          .first_row = block.first_row,
          .rows = block.rows,
          .first_tile = 0,
          .index = 0,
          .high = block.sketch.from(layout.high).address(),
          .low = block.sketch.from(layout.low).address(),
          .factors = block.sketch.from(layout.factors).address<compute::SketchFactors>()};
}

GpuTable::GpuTable(const compute::RowFormat& format, std::vector<compute::Block> blocks,
                   bool for_hopper, compute::Allocator& allocator, compute::Queue& queue)
    : RowTable(format, std::move(blocks)) {
  std::vector<BlockView> views;
  view_ = describe(format, this->blocks(), views);
  if (format.codebook) {
    const std::span words(format.codebook->words);
    const compute::Buffer staged =
        allocator.allocate(words.size_bytes(), compute::MemoryKind::kStaging);
    std::ranges::copy(words, staged.host<std::uint32_t>());
    codebook_ = allocator.allocate(words.size_bytes(), compute::Purpose::kRows);
    queue.copy(codebook_, staged);
  }
  if (format.is_coded()) {
    view_.code = format.code_view(codebook_.address<std::uint32_t>());
  }
  std::vector<hopper::TensorMap> maps(views.size());
  if constexpr (hopper::kIsBuilt) {
    has_row_maps_ = for_hopper && !views.empty() && view_.alignment == compute::kRowAlignment;
    for (std::size_t i = 0; i < views.size() && has_row_maps_; ++i) {
      has_row_maps_ = hopper::map_rows(view_, views[i], maps[i]);
    }
  }
  if (has_row_maps_) {
    row_maps_.first = maps.front();
  }
  if (views.size() <= 1) {
    return;
  }
  const std::size_t size = views.size() * compute::kTableBytesPerBlock;
  const std::size_t views_at = maps.size() * sizeof(hopper::TensorMap);
  const compute::Buffer staged = allocator.allocate(size, compute::MemoryKind::kStaging);
  std::memset(staged.host(), 0, size);
  std::memcpy(staged.host(), maps.data(), views_at);
  std::memcpy(staged.host() + views_at, views.data(), views.size() * sizeof(BlockView));
  directory_ = allocator.allocate(size, compute::Purpose::kRows);
  queue.copy(directory_, staged);
  row_maps_.all = directory_.address<hopper::TensorMap>();
  view_.blocks = directory_.from(views_at).address<BlockView>();
}

GpuTable::GpuTable(const GpuTable& sketched, std::vector<compute::Block> blocks)
    : RowTable(sketched.format(), std::move(blocks)),
      row_maps_(sketched.row_maps_),
      view_(sketched.view_),
      directory_(sketched.directory_),
      has_row_maps_(sketched.has_row_maps_) {
  view_.centre = nullptr;
}

std::shared_ptr<const compute::RowTable> GpuTable::without_sketch() const {
  return std::make_shared<GpuTable>(*this, blocks_without_sketch());
}

}  // namespace nearfield::gpu
