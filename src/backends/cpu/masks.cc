// The two forms of a filter: a bitmap for all queries, and a list of rows for each.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/operations.h"
#include "backends/cpu/tasks.h"
#include "nearfield/search.h"

namespace nearfield::cpu {
namespace {

using compute::MaskArgs;

constexpr std::size_t kWordBits = 32;

void apply(std::uint32_t& word, std::uint32_t bits, bool value) {
  word = value ? word | bits : word & ~bits;
}

/// Runs on one thread, since any row number may fall in any word.
void mask_rows(const MaskArgs& args, Cancellation& cancellation) {
  constexpr std::size_t kRowsBetweenChecks = std::size_t{1} << 16;
  const Elements rows = args.source.elements();
  auto* words = args.bits.address<std::uint32_t>();
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (index % kRowsBetweenChecks == 0) {
      cancellation.check();
    }
    const std::int64_t row = rows.integer(index);
    if (row >= 0 && row < args.row_count) {
      apply(words[row / kWordBits], 1U << (row % kWordBits), args.value);
    } else if (row != -1 && args.call_status) {
      *args.call_status.address<std::int32_t>() = kBadRowNumber;
    }
  }
}

/// A bit for each of eight bytes that is not zero, counting from the least significant.
std::uint32_t nonzero_bytes(std::uint64_t bytes) {
  constexpr std::uint64_t kLowBits = 0x7F7F'7F7F'7F7F'7F7F;
  const std::uint64_t high_bits = (((bytes & kLowBits) + kLowBits) | bytes) & ~kLowBits;
  // The product shifts each byte's high bit to its own place in the top byte, and nothing carries.
  return static_cast<std::uint32_t>((high_bits * 0x0002'0408'1020'4081) >> 56);
}

std::uint32_t word_of_flags(const Elements& flags, std::size_t word) {
  const std::size_t first = word * kWordBits;
  const std::size_t count = std::min(kWordBits, flags.cols - first);
  std::uint32_t bits = 0;
  std::size_t bit = 0;
  if (std::endian::native == std::endian::little && flags.col_stride == 1) {
    for (; bit + 8 <= count; bit += 8) {
      bits |= nonzero_bytes(load_element<std::uint64_t>(flags.at(0, first + bit))) << bit;
    }
  }
  for (; bit < count; ++bit) {
    bits |= (*flags.at(0, first + bit) != std::byte{0} ? 1U : 0U) << bit;
  }
  return bits;
}

void mask_words(const MaskArgs& args, Cancellation& cancellation) {
  const Elements source = args.source.elements();
  const bool has_flags = args.kind == MaskArgs::Source::kFlags;
  const auto own_words = ceil_div<std::size_t>(args.row_count, kWordBits);
  const Tasks tasks({.items = has_flags ? own_words : std::min(own_words, source.cols),
                     .pair_cost = has_flags ? 64U : 16U});
  tasks.run(cancellation, [&](Range /*queries*/, Range range, std::size_t /*worker*/) {
    auto* words = args.bits.address<std::uint32_t>();
    for (std::size_t word = range.first; word < range.last; ++word) {
      const std::uint32_t bits =
          has_flags ? word_of_flags(source, word) : load_element<std::uint32_t>(source.at(0, word));
      apply(words[word], bits, args.value);
    }
  });
}

void list_rows(const compute::ListArgs& args, std::size_t query) {
  const Elements source = args.source.elements();
  const std::span list(args.lists.rows.address<std::uint32_t>() + query * source.cols, source.cols);
  for (std::size_t col = 0; col < source.cols; ++col) {
    const std::int64_t row = source.integer(query, col);
    const bool exists = row >= 0 && row < args.row_count;
    list[col] = exists ? static_cast<std::uint32_t>(row) : compute::kNoRow;
    if (!exists && row != -1) {
      args.status.address<std::int32_t>()[query] = kBadRowNumber;
    } else if (!exists && args.skip_padding) {
      args.status.address<std::int32_t>()[query] = compute::kSkipped;
    }
  }
  std::ranges::sort(list);
}

}  // namespace

void mask(const MaskArgs& args, compute::Context context) {
  if (args.kind == MaskArgs::Source::kRows) {
    mask_rows(args, context.cancellation);
  } else {
    mask_words(args, context.cancellation);
  }
}

void list(const compute::ListArgs& args, compute::Context context) {
  constexpr std::size_t kSortCost = 512;
  auto* offsets = args.lists.offsets.address<std::uint64_t>();
  offsets[0] = 0;
  const Tasks tasks({.queries = args.source.rows, .pair_cost = (args.source.cols + 1) * kSortCost});
  tasks.run(context.cancellation, [&](Range queries, Range /*items*/, std::size_t /*worker*/) {
    for (std::size_t query = queries.first; query < queries.last; ++query) {
      list_rows(args, query);
      offsets[query + 1] = (query + 1) * args.source.cols;
    }
  });
}

}  // namespace nearfield::cpu
