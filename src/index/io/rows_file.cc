#include "index/io/rows_file.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "index/build/adoption.h"
#include "index/io/copying.h"
#include "index/segment/packing.h"
#include "runtime/registry.h"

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

/// Rows are mapped in blocks of about this size, so that each is still in memory when it is
/// checked.
constexpr std::size_t kMappedBlockBytes = std::size_t{64} << 20;

/// Calls `work`, and reports a bad row as damage to the file `name`.
template <class Work>
auto blaming_file(const std::filesystem::path& name, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.row()) {
      store::fail_as_damaged(name, error.what());
    }
    throw;
  }
}

/// `verify` compares the checksums of the rows' bytes in the file `name`.
RowVerifier verifier_for(std::filesystem::path name, compute::RowFormat format,
                         std::function<void(store::Bytes)> verify) {
  return [name = std::move(name), format = std::move(format),
          verify = std::move(verify)](const compute::Block& rows) {
    verify({rows.vectors.host(), rows.vectors.size()});
    Cancellation never;
    runtime::Call call(runtime::cpu_device(), std::nullopt, never);
    blaming_file(name, [&] { compute_norms(call, format, rows, rows.norms, /*validate=*/true); });
  };
}

class RowReader {
 public:
  RowReader(const store::Changes& changes, const compute::RowFormat& format, std::size_t count,
            CorpusBuilder& builder)
      : name_(changes.name()),
        format_(format),
        builder_(builder),
        values_(changes.read(frame_type_for(format))),
        factors_(changes.read(FrameType::kFactors)),
        maps_(values_.may_be_mapped() && builder.can_adopt()),
        // A code's factors go right after it, where its padding was, which packs it.
        stride_(format.padded_bytes() + packed_bytes(format) - format.row_bytes()),
        step_(std::min(rows_per_file_step(format), count)),
        buffer_(step_ * stride_) {}

  /// Reads at least one of the `left` rows, and returns how many.
  std::size_t read(std::size_t left, bool are_originals) {
    const std::size_t padded = format_.padded_bytes();
    if (const std::size_t mapped = maps_ ? adopt(are_originals) : 0; mapped > 0) {
      return mapped;
    }
    const std::size_t count = maps_ || format_.is_quantized() ? 1 : std::min(step_, left);
    const std::span rows = std::span(buffer_).subspan(buffered_ * stride_);
    values_.read(rows.first(count * padded));
    if (format_.is_quantized()) {
      factors_.read(rows.subspan(format_.row_bytes(), sizeof(compute::Factors)));
    }
    buffered_ += count;
    if (buffered_ == step_ || count == left) {
      flush();
    }
    return count;
  }

  [[nodiscard]] bool at_end() { return values_.at_end(); }

 private:
  /// Takes the next rows where they are mapped, if they are, and returns how many. Originals are
  /// only looked up, so they are not verified until then.
  std::size_t adopt(bool are_originals) {
    const std::size_t padded = format_.padded_bytes();
    const std::size_t most = kMappedBlockBytes / padded;
    auto [mapping, verify] = are_originals ? values_.take_unverified(padded, most)
                                           : store::Unverified{values_.take_mapped(padded, most)};
    const auto rows = static_cast<std::uint32_t>(mapping.bytes.size() / padded);
    if (rows == 0) {
      return 0;
    }
    flush();
    if (are_originals && mapping.bytes.size() >= kUploadBytes) {
      platform::advise_random_access(mapping.bytes);
    }
    std::vector<compute::Factors> factors(format_.is_quantized() ? rows : 0);
    factors_.read(std::as_writable_bytes(std::span(factors)));
    builder_.adopt({.vectors = compute::Buffer::borrow(mapping.bytes.data(), mapping.bytes.size(),
                                                       true, std::move(mapping.owner)),
                    .rows = rows,
                    .stride = format_.padded_bytes(),
                    .padded = format_.is_coded() || format_.row_bytes() == format_.padded_bytes()},
                   factors, verify ? verifier_for(name_, format_, std::move(verify)) : nullptr);
    return rows;
  }

  void flush() {
    if (buffered_ > 0) {
      MatrixView rows = packed_view(format_, buffer_.data(), std::exchange(buffered_, 0));
      rows.row_stride = static_cast<std::ptrdiff_t>(stride_);
      builder_.append(rows);
    }
  }

  const std::filesystem::path& name_;
  const compute::RowFormat& format_;
  CorpusBuilder& builder_;
  store::Payload values_;
  store::Payload factors_;
  bool maps_;
  std::size_t stride_;
  std::size_t step_;
  std::vector<std::byte> buffer_;
  std::size_t buffered_ = 0;
};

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
  if (format.is_quantized()) {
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
               bool are_originals, CorpusBuilder& builder, const Progress& progress) {
  if (count_rows(changes, format) != count ||
      (format.is_quantized() &&
       changes.read(FrameType::kFactors).size() != count * sizeof(compute::Factors))) {
    changes.fail_as_damaged("its codes do not agree with its vectors");
  }
  RowReader reader(changes, format, count, builder);
  for (std::size_t done = 0; done < count;) {
    const std::size_t rows =
        blaming_file(changes.name(), [&] { return reader.read(count - done, are_originals); });
    done += rows;
    if (progress && (rows > 1 || done % rows_per_file_step(format) == 0 || done == count)) {
      progress("store", done, count);
    }
  }
  if (!reader.at_end()) {
    changes.fail_as_damaged("its vectors have the wrong size");
  }
}

}  // namespace nearfield::index
