#include "index/filter/bitmap.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <mutex>

#include "base/process.h"

namespace nearfield::index {
namespace {

constexpr std::uint32_t kFullWord = ~std::uint32_t{0};

/// Unlike std::popcount, which on baseline x86-64 is a call for each word, this vectorises.
constexpr std::uint32_t count_bits(std::uint32_t word) {
  word -= word >> 1 & 0x5555'5555;
  word = (word & 0x3333'3333) + (word >> 2 & 0x3333'3333);
  word = (word + (word >> 4)) & 0x0F0F'0F0F;
  word += word >> 8;
  return (word + (word >> 16)) & 0x3F;
}

}  // namespace

Bitmap::Bitmap(std::uint32_t rows, std::vector<std::uint32_t> words)
    : words_(std::move(words)), rows_(rows) {
  changed();
}

void Bitmap::changed() noexcept {
  if (rows_ % kWordBits != 0) {
    words_.back() &= ~(kFullWord << (rows_ % kWordBits));
  }
  count_.reset();
  shards_.clear();
  uploads_.clear();
}

std::size_t Bitmap::count() const {
  std::unique_lock lock(fork_safe_mutex(this));
  if (!count_) {
    lock.unlock();
    std::uint32_t count = 0;
    for (const std::uint32_t word : words_) {
      count += count_bits(word);
    }
    lock.lock();
    count_ = count;
  }
  return *count_;
}

std::vector<std::uint32_t> Bitmap::list() const {
  std::vector<std::uint32_t> members;
  members.reserve(count());
  for (std::uint32_t index = 0; index < words_.size(); ++index) {
    for (std::uint32_t word = words_[index]; word != 0; word &= word - 1) {
      members.push_back(index * kWordBits + std::countr_zero(word));
    }
  }
  return members;
}

void Bitmap::resize(std::uint32_t rows, bool are_members) {
  if (are_members && rows_ % kWordBits != 0) {
    words_.back() |= kFullWord << (rows_ % kWordBits);
  }
  words_.resize(words_for(rows), are_members ? kFullWord : 0);
  rows_ = rows;
  changed();
}

void Bitmap::insert(std::span<const std::uint32_t> members) {
  for (const std::uint32_t row : members) {
    words_[row / kWordBits] |= 1U << (row % kWordBits);
  }
  changed();
}

void Bitmap::erase(std::span<const std::uint32_t> members) {
  for (const std::uint32_t row : members) {
    words_[row / kWordBits] &= ~(1U << (row % kWordBits));
  }
  changed();
}

void Bitmap::flip() {
  std::ranges::transform(words_, words_.begin(), std::bit_not{});
  changed();
}

void Bitmap::intersect(const Bitmap& other, std::uint32_t first_row) {
  const std::span own = std::span(words_).subspan(first_row / kWordBits, other.words_.size());
  std::ranges::transform(own, other.words_, own.begin(), std::bit_and{});
  changed();
}

void Bitmap::unite(const Bitmap& other) {
  std::ranges::transform(words_, other.words_, words_.begin(), std::bit_or{});
  changed();
}

Bitmap Bitmap::select(const RowMap& shard) const {
  std::vector<std::uint32_t> selected(words_for(shard.size()));
  for (auto [to, from, left] : shard.runs()) {
    while (left > 0) {
      const std::uint32_t count =
          std::min({left, kWordBits - from % kWordBits, kWordBits - to % kWordBits});
      const std::uint32_t bits = words_[from / kWordBits] >> (from % kWordBits);
      selected[to / kWordBits] |= (bits & kFullWord >> (kWordBits - count)) << (to % kWordBits);
      from += count;
      to += count;
      left -= count;
    }
  }
  return {shard.size(), std::move(selected)};
}

const Bitmap& Bitmap::for_shard(const RowMap& shard) const {
  if (shard.size() == rows_) {
    return *this;
  }
  std::unique_lock lock(fork_safe_mutex(this));
  for (const auto& [rows, selected] : shards_) {
    if (rows == shard) {
      return *selected;
    }
  }
  lock.unlock();
  auto selected = std::make_shared<const Bitmap>(select(shard));
  lock.lock();
  return *shards_.emplace_back(shard, std::move(selected)).second;
}

compute::Buffer Bitmap::on(compute::Device& device) const {
  const std::size_t size = words().size_bytes();
  if (device.is_cpu()) {
    return compute::Buffer::borrow(words_.data(), size, true);
  }
  std::unique_lock lock(fork_safe_mutex(this));
  for (const auto& [holder, upload] : uploads_) {
    if (holder == &device) {
      return upload;
    }
  }
  lock.unlock();
  const compute::Buffer upload = device.allocator().allocate(size, compute::Purpose::kFilters);
  {
    Cancellation never;
    runtime::Call call(device, std::nullopt, never);
    call.queue().copy(upload, call.upload(words()));
    call.finish();
  }
  lock.lock();
  return uploads_.emplace_back(&device, upload).second;
}

std::size_t Bitmap::bytes(bool on_host) const {
  std::size_t bytes = on_host ? words_.capacity() * sizeof(std::uint32_t) : 0;
  std::unique_lock lock(fork_safe_mutex(this));
  for (const auto& [holder, upload] : uploads_) {
    bytes += holder->location().is_host() == on_host ? upload.allocated() : 0;
  }
  const auto shards = shards_;
  lock.unlock();
  for (const auto& [rows, selected] : shards) {
    bytes += selected->bytes(on_host);
  }
  return bytes;
}

}  // namespace nearfield::index
