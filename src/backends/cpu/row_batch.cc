#include "backends/cpu/row_batch.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>

#include "compute/ranking.h"

namespace nearfield::cpu {
namespace {

constexpr std::size_t kNormsPerLine = kCacheLine / sizeof(float);

/// A block with its buffers resolved to addresses.
struct BlockView {
  const std::byte* vectors = nullptr;
  const float* norms = nullptr;
  std::size_t stride = 0;
  Range rows{};
  std::size_t pitch = 1;  ///< Floats per row in `norms`: 2 for codes.

  void push(std::size_t row, RowBatch& batch) const {
    const std::size_t index = row - rows.first;
    batch.push(vectors + index * stride, {norms[index * pitch], norms[(index + 1) * pitch - 1]},
               static_cast<std::uint32_t>(row));
  }
};

BlockView view_of(const compute::RowTable& table, std::size_t row) {
  const compute::Block& block = block_of(table, row);
  return {.vectors = block.vectors.address(),
          .norms = block.norms.address<float>(),
          .stride = block.stride,
          .rows = {.first = block.first_row, .last = std::size_t{block.first_row} + block.rows},
          .pitch = table.format().norm_bytes() / sizeof(float)};
}

/// These two append rows of one block until the batch has `limit`, and return where they stopped.
std::size_t push_all(BlockView block, Range rows, std::size_t limit, RowBatch& batch) {
  const std::size_t size = batch.size;
  const std::size_t count = std::min(rows.size(), limit - size);
  const std::size_t first = rows.first - block.rows.first;
  if (block.pitch == 1) {
    std::copy_n(block.norms + first, count, batch.norms.begin() + size);
  } else {
    for (std::size_t i = 0; i < count; ++i) {
      batch.norms[size + i] = block.norms[2 * (first + i)];
      batch.scales[size + i] = block.norms[2 * (first + i) + 1];
    }
  }
  std::iota(batch.numbers.begin() + size, batch.numbers.begin() + size + count,
            static_cast<std::uint32_t>(rows.first));
  std::size_t offset = first * block.stride;
  for (const std::byte*& vector : std::span(batch.vectors).subspan(size, count)) {
    vector = block.vectors + offset;
    offset += block.stride;
  }
  // Prefetch the norms, which are read too seldom for the hardware prefetcher to follow.
  const std::size_t upcoming_end = std::min(first + 2 * count + kNormsPerLine, block.rows.size());
  for (std::size_t upcoming = first + count; upcoming < upcoming_end;
       upcoming += kNormsPerLine / block.pitch) {
    __builtin_prefetch(block.norms + upcoming * block.pitch);
  }
  batch.size += count;
  return rows.first + count;
}

std::size_t push_passing(BlockView block, const std::uint32_t* mask, Range rows, std::size_t limit,
                         RowBatch& batch) {
  for (std::size_t start = rows.first; start < rows.last; start = (start / 32 + 1) * 32) {
    for (std::uint32_t bits = mask[start / 32] >> (start % 32); bits != 0; bits &= bits - 1) {
      const std::size_t row = start + std::countr_zero(bits);
      if (row >= rows.last || batch.size == limit) {
        return std::min(row, rows.last);
      }
      block.push(row, batch);
    }
  }
  return rows.last;
}

}  // namespace

const compute::Block& block_of(const compute::RowTable& table, std::size_t row) {
  return *std::prev(std::ranges::upper_bound(table.blocks(), row, {}, &compute::Block::first_row));
}

void append_rows(const compute::RowTable& table, const std::uint32_t* mask, Range& rows,
                 std::size_t most, RowBatch& batch) {
  const std::size_t limit = batch.size + most;
  while (rows.first < rows.last && batch.size < limit) {
    const BlockView block = view_of(table, rows.first);
    const Range inside{.first = rows.first, .last = std::min(rows.last, block.rows.last)};
    rows.first = mask != nullptr ? push_passing(block, mask, inside, limit, batch)
                                 : push_all(block, inside, limit, batch);
  }
}

bool suits_runs(const compute::RowTable& table, const std::uint32_t* mask, Range rows) {
  if (table.format().is_quantized()) {
    return false;
  }
  if (mask == nullptr) {
    return true;
  }
  std::size_t passing = 0;
  for (std::size_t word = rows.first / 32; word < rows.last / 32; ++word) {
    passing += std::popcount(mask[word]);
  }
  return 4 * passing >= 3 * rows.size();
}

RowRun take_run(const compute::RowTable& table, Range& rows, std::size_t most) {
  const BlockView block = view_of(table, rows.first);
  const std::size_t index = rows.first - block.rows.first;
  const RowRun run{.size = std::min({most, rows.size(), block.rows.size() - index}),
                   .vectors = block.vectors + index * block.stride,
                   .stride = block.stride,
                   .norms = block.norms + index * block.pitch,
                   .first = rows.first};
  rows.first += run.size;
  return run;
}

std::size_t split_passing(const std::uint32_t* mask, std::size_t rows, std::size_t step,
                          std::uint32_t* starts) {
  std::size_t pieces = 0;
  std::size_t to_skip = 0;  // Passing rows before the next piece's first.
  for (std::size_t row = 0; row < rows; row += 32) {
    std::uint32_t bits = mask != nullptr ? mask[row / 32] : ~0U;
    bits &= ~0U >> (32 - std::min<std::size_t>(32, rows - row));
    if (const std::size_t passing = std::popcount(bits); passing <= to_skip) {
      to_skip -= passing;
      continue;
    }
    for (; bits != 0; bits &= bits - 1, --to_skip) {
      if (to_skip == 0) {
        starts[pieces++] = static_cast<std::uint32_t>(row + std::countr_zero(bits));
        to_skip = step;
      }
    }
  }
  starts[pieces] = static_cast<std::uint32_t>(rows);
  return pieces;
}

RowStreams::RowStreams(const compute::RowTable& table, const std::uint32_t* mask, Range rows)
    : table_(table), mask_(mask) {
  for (std::size_t stream = 0; stream < kStreams; ++stream) {
    streams_[stream] = {.first = rows.first + rows.size() * stream / kStreams,
                        .last = rows.first + rows.size() * (stream + 1) / kStreams};
  }
}

bool RowStreams::take(std::size_t most, RowBatch& batch) {
  batch.size = 0;
  for (Range& stream : streams_) {
    append_rows(table_, mask_, stream, most / kStreams, batch);
  }
  return batch.size != 0;
}

bool take_listed(const compute::RowTable& table, const std::uint32_t* mask,
                 std::span<const std::uint32_t> list, Range& part, RowBatch& batch) {
  batch.size = 0;
  BlockView block;
  for (; part.first < part.last && batch.size < RowBatch::kCapacity; ++part.first) {
    const std::uint32_t row = list[part.first];
    const bool repeats = part.first > 0 && list[part.first - 1] == row;
    if (row == compute::kNoRow || repeats || !compute::passes(mask, row)) {
      continue;
    }
    if (row >= block.rows.last) {
      block = view_of(table, row);
    }
    block.push(row, batch);
  }
  return batch.size != 0;
}

}  // namespace nearfield::cpu
