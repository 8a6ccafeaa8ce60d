#include "index/subset.h"

#include <bit>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "runtime/call.h"

namespace nearfield::index {
namespace {

std::size_t count_bits(std::span<const std::uint32_t> bits) {
  std::size_t count = 0;
  for (const std::uint32_t word : bits) {
    count += std::popcount(word);
  }
  return count;
}

compute::Buffer borrow(std::span<const std::uint32_t> bits,
                       std::shared_ptr<const void> owner = {}) {
  return compute::Buffer::borrow(bits.data(), bits.size_bytes(), true, std::move(owner));
}

}  // namespace

Subset::Subset(std::vector<std::uint32_t> bits, std::uint32_t rows)
    : bits_(std::move(bits)), rows_(rows), size_(count_bits(bits_)) {}

Mask Subset::select(const RowMap& rows) const {
  if (rows.size() == rows_) {
    return {borrow(bits_), size_};
  }
  const auto bits = std::make_shared<const std::vector<std::uint32_t>>(rows.select(bits_));
  return {borrow(*bits, bits), count_bits(*bits)};
}

Mask Subset::mask_for(const Piece& piece) const {
  compute::Device& device = *piece.snapshot->device;
  if (piece.rows.size() == 0) {
    return {};
  }
  {
    const std::scoped_lock lock(fork_safe_mutex(this));
    for (const Kept& kept : kept_) {
      if (kept.device == &device && kept.rows == piece.rows) {
        return kept.mask;
      }
    }
  }
  Mask mask = select(piece.rows);
  if (!device.is_cpu()) {
    const compute::Buffer on_host = mask.bits;
    mask.bits = device.allocator().allocate(on_host.size(), compute::Purpose::kFilters);
    Cancellation never;
    runtime::Call call(device, std::nullopt, never);
    call.queue().copy(mask.bits, call.upload(on_host.host(), on_host.size()));
    call.finish();
  }
  const std::scoped_lock lock(fork_safe_mutex(this));
  kept_.push_back({&device, piece.rows, mask});
  return mask;
}

std::size_t Subset::bytes(bool on_host) const {
  std::size_t bytes = on_host ? bits_.capacity() * sizeof(std::uint32_t) : 0;
  const std::scoped_lock lock(fork_safe_mutex(this));
  for (const Kept& kept : kept_) {
    const bool is_own = kept.mask.bits.host<std::uint32_t>() != bits_.data();
    bytes +=
        is_own && kept.device->location().is_host() == on_host ? kept.mask.bits.allocated() : 0;
  }
  return bytes;
}

}  // namespace nearfield::index
