#include "index/segment/sketching.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "base/errors.h"
#include "base/platform/host.h"
#include "compute/sketch_progress.h"

namespace nearfield::index {
namespace {

/// Fewer rows are read in no time. From this many on, the centre stays the same.
constexpr std::uint32_t kLeastSketchedRows = 16'384;
/// The centre is the mean of this many rows, which leaves residuals 0.2% longer than the true mean.
constexpr std::uint32_t kCentreRows = 256;

/// How many of the first rows the centre is sampled from.
std::uint32_t centre_span(std::uint32_t rows) {
  return std::min(std::bit_floor(rows), kLeastSketchedRows);
}

/// Whether the device would still have plenty of memory after taking `bytes`.
bool has_room_for_sketch(compute::Device& device, std::size_t bytes) {
  compute::Allocator& allocator = device.allocator();
  if (!device.is_cpu()) {
    return allocator.available() >= bytes + allocator.capacity() / 4;
  }
  static const std::size_t host_memory = platform::allowed_memory().value_or(SIZE_MAX);
  return allocator.stats(compute::MemoryKind::kDevice).in_use + bytes <= host_memory / 2;
}

/// Writes the mean of a sample of the first `span` rows to `centre`, padded with zeros.
void find_centre(runtime::Call& call, const compute::RowTable& table, std::uint32_t span,
                 const compute::Buffer& centre) {
  const compute::RowFormat& format = table.format();
  const std::uint32_t count = std::min(span, kCentreRows);
  std::vector<std::uint32_t> sample(count);
  for (std::uint32_t i = 0; i < count; ++i) {
    sample[i] = i * (span / count) + i % (span / count);
  }
  const runtime::Call::Step step(call);
  const compute::Buffer rows = call.staging<float>(std::size_t{count} * format.dim);
  call.queue().decode(
      {.table = &table,
       .rows = compute::Matrix::dense(call.upload(std::span(sample)), DType::kU32, count, 1),
       .normalize = format.metric == Metric::kCosine,
       .vectors = rows},
      call.context());
  call.finish();
  std::vector<float> mean(centre.size() / sizeof(float));
  for (std::size_t row = 0; row < count; ++row) {
    const float* values = rows.host<float>() + row * format.dim;
    for (std::size_t col = 0; col < format.dim; ++col) {
      mean[col] += values[col] / static_cast<float>(kCentreRows);
    }
  }
  for (float& value : mean) {
    value *= static_cast<float>(kCentreRows) / static_cast<float>(count);
  }
  call.queue().copy(centre, call.upload(std::span(mean)));
  call.finish();
}

/// Allocates the sketches that `views` lack. Returns false, if the format allows, for want of room.
bool allocate_sketches(compute::Device& device, const compute::RowFormat& format,
                       std::span<compute::Block> views, std::size_t reserved_bytes) {
  std::size_t bytes = 0;
  for (const compute::Block& view : views) {
    bytes += compute::Allocator::rounded(sketch_bytes(format, view.sketch_capacity));
  }
  const bool is_optional = !format.sketch.has_value();
  if (is_optional && bytes > 0 && !has_room_for_sketch(device, bytes + reserved_bytes)) {
    return false;
  }
  try {
    for (compute::Block& view : views) {
      view.sketch = device.allocator().allocate(sketch_bytes(format, view.sketch_capacity),
                                                compute::Purpose::kRows);
    }
  } catch (const Error& error) {
    if (!is_optional || error.code() != ErrorCode::kOutOfMemory) {
      throw;
    }
    return false;
  }
  return true;
}

/// Notes that a block's rows from `first` on are new, for a sketch that is made lazily.
void note_new_rows(compute::Block& view, std::uint32_t first) {
  if (!view.sketch_progress) {
    view.sketch_progress = std::make_shared<compute::SketchProgress>();
  }
  // The rows of an append that was abandoned may have been sketched in their place.
  if (compute::SketchProgress& progress = *view.sketch_progress;
      first < view.rows && progress.rows > first) {
    progress.rows = first;
  }
}

/// Extends a lazy sketch to those of a block's rows that are among the table's first `rows`.
void sketch_first_rows(runtime::Call& call, const compute::RowFormat& format,
                       const compute::Block& view, std::size_t rows) {
  if (view.first_row < rows && view.sketch_progress->rows < view.rows) {
    compute::Block part = view;
    part.rows = static_cast<std::uint32_t>(std::min<std::size_t>(view.rows, rows - view.first_row));
    call.queue().sketch({.format = &format, .block = &part}, call.context());
  }
}

}  // namespace

bool wants_sketch(const compute::RowFormat& format, std::size_t rows) noexcept {
  if (format.is_coded() || rows == 0 || format.sketch.has_value()) {
    return !format.is_coded() && rows > 0 && format.sketch == true;
  }
  // Short rows gain little, as padding and factors take much of their sketch.
  const std::size_t bytes = 2 * compute::plane_bytes(format.dim) + sizeof(compute::SketchFactors);
  const std::size_t most_percent = format.storage == Storage::kF32 ? 30 : 55;
  constexpr std::uint32_t kMostDim = 4096;
  return rows >= kLeastSketchedRows && format.dim <= kMostDim &&
         100 * bytes <= most_percent * block_bytes(format, 1);
}

void Sketching::apply(runtime::Call& call, const compute::RowFormat& format,
                      std::span<const Block> blocks, std::span<compute::Block> views) const {
  const std::uint32_t rows = views.empty() ? 0 : views.back().first_row + views.back().rows;
  // Rows are adopted, or mapped, to save memory.
  if (!call.device().reads_sketches() || !wants_sketch(format, rows) ||
      (!format.sketch.has_value() && std::ranges::any_of(blocks, &Block::is_adopted))) {
    return;
  }
  const bool extends = base && base->has_sketch() &&
                       centre_span(base->rows()) == centre_span(rows) &&
                       base->blocks().front().vectors.address() == views.front().vectors.address();
  const auto old = extends ? std::span(base->blocks()) : std::span<const compute::Block>();
  for (std::size_t i = 0; i < views.size(); ++i) {
    views[i].sketch = i < old.size() ? old[i].sketch : compute::Buffer();
    views[i].sketch_capacity = blocks[i].capacity();
  }
  if (!allocate_sketches(call.device(), format, views.subspan(old.size()), reserved_bytes)) {
    std::ranges::for_each(views, [](compute::Block& view) { view.sketch = {}; });
    return;
  }

  const compute::Buffer centre =
      views.front().sketch.slice(0, compute::SketchLayout(format.dim, 0).high);
  if (!extends) {
    const auto table = call.device().make_table(format, {views.begin(), views.end()}, call.queue());
    find_centre(call, *table, centre_span(rows), centre);
  }
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (i > 0 && i >= old.size()) {
      call.queue().copy(views[i].sketch, centre);
    }
    const std::uint32_t first = i < old.size() ? old[i].rows : 0;
    if (call.device().is_cpu()) {
      views[i].sketch_progress = i < old.size() ? old[i].sketch_progress : nullptr;
      note_new_rows(views[i], first);
      sketch_first_rows(call, format, views[i], format.sketch == true ? rows : linked_rows);
    } else if (first < views[i].rows) {
      call.queue().sketch({.format = &format, .block = &views[i], .first = first}, call.context());
    }
  }
}

}  // namespace nearfield::index
