// Searches multi-vectors by MaxSim.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "index/filter/bitmap.h"
#include "index/placement/corpus_impl.h"
#include "nearfield/fields.h"

namespace nearfield::index {

/// Divides a corpus's rows into *documents*: number i has the rows from starts[i] up to
/// starts[i + 1], perhaps none. Keep it between searches, since it keeps its copy on a GPU.
/// Thread-safe.
class Documents {
 public:
  /// `starts` ascends from 0 to the corpus's size, and must outlive this object unchanged.
  explicit Documents(std::span<const std::uint32_t> starts) : starts_(starts) {}

  [[nodiscard]] std::span<const std::uint32_t> starts() const noexcept { return starts_; }
  /// The first call for a GPU uploads the starts, and waits.
  [[nodiscard]] compute::Ranges on(compute::Device& device) const;

 private:
  std::span<const std::uint32_t> starts_;
  /// Both are guarded by fork_safe_mutex(this).
  mutable const compute::Device* gpu_ = nullptr;
  mutable compute::Buffer upload_;
};

/// Finds, exactly, each query's best k of the `allowed` documents, or of all if that is null. An
/// empty document is never found. The results are on the host, and their rows are the documents'
/// numbers. Of the options it takes `threshold`, `stream`, `timeout` and `interrupt`.
[[nodiscard]] Neighbors search_maxsim(const CorpusImpl& corpus, const MultiView& queries,
                                      const Documents& documents, std::size_t k,
                                      const SearchOptions& options, const Bitmap* allowed);

}  // namespace nearfield::index
