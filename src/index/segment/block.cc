#include "index/segment/block.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/process.h"
#include "runtime/call.h"

namespace nearfield::index {
namespace {

/// Copies the rows from `first` on. The wait cannot be cancelled, as both blocks must outlive it.
void transfer_rows(compute::Device& gpu, const compute::Block& to, const compute::Block& from,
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

struct Block::Allocation {
  Allocation(compute::Device& owner, std::size_t bytes, std::uint32_t rows)
      : device(owner),
        memory(owner.allocator().allocate(bytes, compute::Purpose::kRows)),
        capacity(rows) {}

  /// The allocation that this one replicates, if that is alive and has no other replica by now.
  [[nodiscard]] std::shared_ptr<Allocation> living_source() const {
    std::shared_ptr<Allocation> other = source.lock();
    if (!other) {
      return nullptr;
    }
    const std::scoped_lock lock(other->mutex);
    return other->replica.lock().get() == this ? other : nullptr;
  }

  compute::Device& device;
  compute::Buffer memory;
  std::uint32_t capacity;
  std::atomic<std::uint32_t> claimed{0};
  bool is_adopted = false;
  bool is_replica = false;  ///< If so, its spare capacity is reserved for its source's new rows.
  std::weak_ptr<Allocation> source;

  /// Rows are verified in groups. Norms are written and flags set under fork_safe_mutex(this).
  RowVerifier verifier;
  std::size_t group_rows = 1;
  std::vector<std::atomic<bool>> is_group_verified;
  std::atomic<std::size_t> unverified_groups{0};

  std::mutex mutex;  ///< Guards the rest.
  std::weak_ptr<Allocation> replica;
  std::uint32_t replicated = 0;
  bool was_pinned = false;
  std::shared_ptr<const void> pin;
};

Block::Block(std::shared_ptr<Allocation> allocation, const compute::RowFormat& format,
             std::uint32_t rows)
    : allocation_(std::move(allocation)),
      view_{.vectors = allocation_->memory.slice(0, capacity() * format.padded_bytes()),
            .norms = allocation_->memory.from(capacity() * format.padded_bytes()),
            .rows = rows,
            .stride = format.padded_bytes()} {}

Block::Block(compute::Device& device, const compute::RowFormat& format, std::uint32_t capacity)
    : Block(std::make_shared<Allocation>(device, block_bytes(format, capacity), capacity), format,
            0) {}

Block::Block(compute::Device& device, const compute::RowFormat& format, compute::Block adopted,
             RowVerifier verifier)
    : allocation_(
          std::make_shared<Allocation>(device, adopted.rows * format.norm_bytes(), adopted.rows)),
      view_(std::move(adopted)) {
  allocation_->is_adopted = true;
  view_.norms = allocation_->memory;
  if (verifier) {
    constexpr std::size_t kGroupBytes = 4096;
    Allocation& own = *allocation_;
    own.verifier = std::move(verifier);
    own.group_rows = ceil_div(kGroupBytes, view_.stride);
    own.unverified_groups = ceil_div<std::size_t>(rows(), own.group_rows);
    own.is_group_verified = std::vector<std::atomic<bool>>(own.unverified_groups);
  }
}

std::uint32_t Block::capacity() const noexcept { return allocation_->capacity; }
std::size_t Block::allocated_bytes() const noexcept { return allocation_->memory.allocated(); }
bool Block::is_adopted() const noexcept { return allocation_->is_adopted; }

bool Block::is_verified() const noexcept { return allocation_->unverified_groups == 0; }

bool Block::is_verified(std::size_t row) const noexcept {
  return is_verified() || allocation_->is_group_verified[row / allocation_->group_rows];
}

void Block::verify(std::size_t first, std::size_t last) const {
  Allocation& own = *allocation_;
  first -= first % own.group_rows;
  while (first < last && is_verified(first)) {
    first += own.group_rows;
  }
  if (first >= last) {
    return;
  }
  last = std::min<std::size_t>(round_up(last, own.group_rows), rows());
  // Another thread may verify some of these rows too, and then read their norms.
  std::vector<float> norms(last - first);
  own.verifier({.vectors = view_.vectors.slice(first * view_.stride, norms.size() * view_.stride),
                .norms = compute::Buffer::borrow(norms.data(), norms.size() * sizeof(float), true),
                .first_row = static_cast<std::uint32_t>(view_.first_row + first),
                .rows = static_cast<std::uint32_t>(norms.size()),
                .stride = view_.stride,
                .padded = view_.padded});
  const std::scoped_lock lock(fork_safe_mutex(&own));
  for (std::size_t row = first; row < last; row += own.group_rows) {
    if (!is_verified(row)) {
      std::copy_n(&norms[row - first], std::min(own.group_rows, last - row),
                  view_.norms.host<float>() + row);
      own.is_group_verified[row / own.group_rows] = true;
      --own.unverified_groups;
    }
  }
}

std::uint32_t Block::grow(std::size_t wanted) noexcept {
  std::uint32_t end = rows();
  const auto count = static_cast<std::uint32_t>(std::min<std::size_t>(wanted, capacity() - end));
  if (allocation_->is_replica || count == 0 ||
      !allocation_->claimed.compare_exchange_strong(end, end + count)) {
    return 0;
  }
  view_.rows += count;
  return count;
}

void Block::reclaim() const noexcept {
  allocation_->device.synchronize();
  const std::scoped_lock lock(allocation_->mutex);
  if (allocation_->replicated > rows()) {
    allocation_->replica.reset();
    allocation_->replicated = 0;
  }
  allocation_->claimed = rows();
}

Block Block::copy_to(compute::Device& target, const compute::RowFormat& format) const {
  Allocation& own = *allocation_;
  if (auto source = own.living_source(); source && &source->device == &target) {
    return {std::move(source), format, rows()};
  }
  std::unique_lock lock(own.mutex);
  std::shared_ptr<Allocation> replica = own.replica.lock();
  if (!replica || &replica->device != &target) {
    lock.unlock();  // Allocating may spill other rows, which copies their blocks.
    replica = Block(target, format, own.capacity).allocation_;
    replica->is_replica = true;
    replica->source = allocation_;
    lock.lock();
    own.replica = replica;
    own.replicated = 0;
  }
  Block copy(std::move(replica), format, rows());
  if (own.replicated < rows()) {
    transfer_rows(target.is_cpu() ? own.device : target, copy.view_, view_, own.replicated,
                  format.norm_bytes());
    own.replicated = rows();
  }
  return copy;
}

void Block::pin(compute::Device& gpu) const {
  // A smaller block would share its pages with other memory, and gain nothing.
  constexpr std::size_t kLeastBytes = std::size_t{2} << 20;
  Allocation& own = *allocation_;
  const std::scoped_lock lock(own.mutex);
  if (own.memory.size() >= kLeastBytes && !std::exchange(own.was_pinned, true)) {
    own.pin = gpu.pin(own.memory);
  }
}

Blocks copy_blocks(std::span<const Block> blocks, const compute::RowFormat& format,
                   compute::Device& target, Cancellation& cancellation) {
  Blocks copies;
  for (const Block& block : blocks) {
    cancellation.check();
    copies.push_back(block.copy_to(target, format));
  }
  return copies;
}

std::size_t allocated_bytes(std::span<const Block> blocks) noexcept {
  std::size_t bytes = 0;
  for (const Block& block : blocks) {
    bytes += block.allocated_bytes();
  }
  return bytes;
}

}  // namespace nearfield::index
