#include "index/extent.h"

#include <algorithm>
#include <utility>

#include "index/layout.h"
#include "runtime/call.h"

namespace nearfield::index {
namespace {

Stretch stretch_in(std::shared_ptr<Extent> extent, const compute::RowFormat& format,
                   std::uint32_t rows) {
  const std::size_t norms_at = vector_bytes(format, extent->capacity());
  return {.block = {.vectors = extent->memory().slice(0, norms_at),
                    .norms = extent->memory().from(norms_at),
                    .rows = rows,
                    .stride = format.padded_bytes()},
          .extent = std::move(extent)};
}

/// Neither block may go while the copy runs, so the wait for it cannot be cancelled.
void copy_block(compute::Device& gpu, const compute::Block& to, const compute::Block& from,
                std::size_t first, std::size_t norm_bytes) {
  const std::size_t count = from.rows - first;
  Cancellation never;
  runtime::Call call(gpu, std::nullopt, never);
  call.keep(to.vectors.owner());
  call.keep(from.vectors.owner());
  call.queue().copy(to.vectors.from(first * to.stride),
                    from.vectors.slice(first * from.stride, count * from.stride));
  call.queue().copy(to.norms.from(first * norm_bytes),
                    from.norms.slice(first * norm_bytes, count * norm_bytes));
  call.finish();
}

}  // namespace

Extent::Extent(compute::Device& device, std::size_t bytes, std::uint32_t capacity)
    : device_(device),
      memory_(device.allocator().allocate(bytes, compute::Purpose::kRows)),
      capacity_(capacity) {}

Stretch Extent::allocate(compute::Device& device, const compute::RowFormat& format,
                         std::uint32_t capacity) {
  return stretch_in(std::make_shared<Extent>(device, extent_bytes(format, capacity), capacity),
                    format, 0);
}

std::shared_ptr<Extent> Extent::for_adopted(compute::Device& device, std::uint32_t rows) {
  auto extent = std::make_shared<Extent>(device, rows * sizeof(float), rows);
  extent->is_adopted_ = true;
  return extent;
}

std::shared_ptr<Extent> Extent::living_original() const {
  std::shared_ptr<Extent> original = original_.lock();
  if (!original) {
    return nullptr;
  }
  const std::scoped_lock lock(original->mutex_);
  return original->copy_.lock().get() == this ? original : nullptr;
}

Stretch Extent::copy(const Stretch& stretch, const compute::RowFormat& format,
                     compute::Device& target) {
  Extent& source = *stretch.extent;
  const std::uint32_t rows = stretch.block.rows;
  if (auto original = source.living_original(); original && &original->device_ == &target) {
    return stretch_in(std::move(original), format, rows);
  }
  std::unique_lock lock(source.mutex_);
  std::shared_ptr<Extent> twin = source.copy_.lock();
  if (!twin || &twin->device_ != &target) {
    lock.unlock();  // An allocation may spill other rows.
    twin = allocate(target, format, source.capacity_).extent;
    twin->is_copy_ = true;
    twin->original_ = stretch.extent;
    lock.lock();
    source.copy_ = twin;
    source.copied_ = 0;
  }
  Stretch copied = stretch_in(std::move(twin), format, rows);
  if (source.copied_ < rows) {
    copy_block(target.is_cpu() ? source.device_ : target, copied.block, stretch.block,
               source.copied_, format.norm_bytes());
    source.copied_ = rows;
  }
  return copied;
}

std::uint32_t Extent::claim(std::uint32_t rows, std::size_t wanted) noexcept {
  const auto count = static_cast<std::uint32_t>(std::min<std::size_t>(wanted, capacity_ - rows));
  return !is_copy_ && count > 0 && claimed_.compare_exchange_strong(rows, rows + count) ? count : 0;
}

void Extent::withdraw(std::uint32_t rows) noexcept {
  const std::scoped_lock lock(mutex_);
  if (copied_ > rows) {
    copy_.reset();
    copied_ = 0;
  }
  claimed_ = rows;
}

void Extent::pin(compute::Device& gpu) {
  // Less would share its pages with other memory, and gain nothing.
  constexpr std::size_t kLeastBytes = std::size_t{2} << 20;
  const std::scoped_lock lock(mutex_);
  if (memory_.size() >= kLeastBytes && !std::exchange(was_pinned_, true)) {
    pin_ = gpu.pin(memory_);
  }
}

Stretches copy_stretches(std::span<const Stretch> stretches, const compute::RowFormat& format,
                         compute::Device& target, Cancellation& cancellation) {
  Stretches copies;
  for (const Stretch& stretch : stretches) {
    cancellation.check();
    copies.push_back(Extent::copy(stretch, format, target));
  }
  return copies;
}

std::size_t allocated_bytes(std::span<const Stretch> stretches) noexcept {
  std::size_t bytes = 0;
  for (const Stretch& stretch : stretches) {
    bytes += stretch.extent->memory().allocated();
  }
  return bytes;
}

}  // namespace nearfield::index
