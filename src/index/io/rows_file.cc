#include "index/io/rows_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "index/io/copying.h"
#include "index/segment/packing.h"

namespace nearfield::index {
namespace {

using store::FrameType;

/// Rows travel in steps of about this size, which still fits a core's cache.
std::size_t rows_per_file_step(const compute::RowFormat& format) {
  return (std::size_t{1} << 19) / format.padded_bytes() + 1;
}

FrameType frame_type_for(const compute::RowFormat& format) {
  return format.is_coded() ? FrameType::kCodes : FrameType::kVectors;
}

}  // namespace

void write_rows(store::FrameWriter& frames, const CorpusImpl& corpus, std::uint32_t first,
                const Bitmap* kept, const Progress& progress, Cancellation& cancellation) {
  const compute::RowFormat& format = corpus.format;
  const std::size_t total = kept != nullptr ? kept->count() : corpus.rows - first;
  if (total == 0) {
    return;
  }
  const std::size_t bytes = packed_bytes(format);
  const std::size_t step = std::min<std::size_t>(rows_per_file_step(format), corpus.rows - first);
  const std::array<std::byte, compute::kRowAlignment> zeros{};
  std::vector<std::byte> packed(step * bytes);
  std::vector<std::byte> factors;

  frames.begin(frame_type_for(format), total * format.padded_bytes());
  for (std::size_t start = first; start < corpus.rows; start += step) {
    const std::size_t count = std::min(step, corpus.rows - start);
    download_rows(corpus, start, count, packed.data(), cancellation);
    for (std::size_t i = 0; i < count; ++i) {
      if (kept == nullptr || kept->contains(static_cast<std::uint32_t>(start + i))) {
        const store::Bytes row = store::Bytes(packed).subspan(i * bytes, bytes);
        frames.write(row.first(format.row_bytes()));
        frames.write(store::Bytes(zeros).first(format.padded_bytes() - format.row_bytes()));
        const store::Bytes rest = row.subspan(format.row_bytes());
        factors.insert(factors.end(), rest.begin(), rest.end());
      }
    }
    if (progress) {
      progress("save", start + count - first, corpus.rows - first);
    }
  }
  if (format.is_coded()) {
    frames.add(FrameType::kFactors, factors);
  }
}

std::size_t count_rows(const store::Changes& changes, const compute::RowFormat& format) {
  const std::uint64_t size = changes.read(frame_type_for(format)).size();
  if (size % format.padded_bytes() != 0 || size / format.padded_bytes() > kMaxRows) {
    changes.fail_as_damaged("its vectors have the wrong size");
  }
  return size / format.padded_bytes();
}

void read_rows(const store::Changes& changes, const compute::RowFormat& format, std::size_t count,
               CorpusBuilder& builder) {
  store::Payload values = changes.read(frame_type_for(format));
  store::Payload factors = changes.read(FrameType::kFactors);
  if (count_rows(changes, format) != count ||
      (format.is_coded() && factors.size() != count * sizeof(compute::Factors))) {
    changes.fail_as_damaged("its codes do not agree with its vectors");
  }
  // A code's factors go right after it, where its padding was, which packs it.
  const std::size_t stride =
      format.padded_bytes() + (format.is_coded() ? sizeof(compute::Factors) : 0);
  const std::size_t step = std::min(rows_per_file_step(format), count);
  std::vector<std::byte> buffer(step * stride);
  for (std::size_t first = 0; first < count; first += step) {
    MatrixView rows = packed_view(format, buffer.data(), std::min(step, count - first));
    rows.row_stride = static_cast<std::ptrdiff_t>(stride);
    if (format.is_coded()) {
      for (std::size_t i = 0; i < rows.rows; ++i) {
        const std::span row = std::span(buffer).subspan(i * stride, stride);
        values.read(row.first(format.padded_bytes()));
        factors.read(row.subspan(format.row_bytes(), sizeof(compute::Factors)));
      }
    } else {
      values.read(std::span(buffer).first(rows.rows * stride));
    }
    try {
      builder.append(rows);
    } catch (const Error& error) {
      if (error.row()) {
        changes.fail_as_damaged(error.what());
      }
      throw;
    }
  }
  if (!values.at_end()) {
    changes.fail_as_damaged("its vectors have the wrong size");
  }
}

}  // namespace nearfield::index
