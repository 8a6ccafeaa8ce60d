// The arguments of a search, and their conversion to the compute::Queries that kernels take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "index/arrays/queries.h"
#include "index/arrays/results.h"
#include "index/filter/bitmap.h"
#include "index/segment/segment.h"
#include "nearfield/profile.h"
#include "nearfield/search.h"

namespace nearfield::index {

/// What a search looks for, and how: one or more query vectors with their options. Owns nothing.
struct Query {
  const SearchOptions& options;
  /// The vectors or, if `own_rows`, the numbers of stored rows; null then means every row.
  const MatrixView* input = nullptr;
  bool own_rows = false;
  const Bitmap* allowed = nullptr;  ///< Takes the place of an `allow` for all queries.
  /// Whether "auto" may choose the device by speed, and so differently from one call to the next.
  bool may_route = true;
  /// For a segment of codes: their originals, if those are on its device and are to rerank there.
  const Segment* originals = nullptr;
  /// A Searcher's own lane, stream and kernel settings.
  runtime::Lane* lane = nullptr;
  std::optional<Stream> lane_stream{};
  ScanConfig config{};
  /// For a segment of codes: its results are only candidates, which the caller will rerank.
  bool is_shortlist = false;

  /// How many vectors it searches for.
  [[nodiscard]] std::size_t count(std::size_t corpus_rows) const noexcept;
  [[nodiscard]] Location location() const noexcept;
  [[nodiscard]] Destination destination() const noexcept;
  [[nodiscard]] std::optional<Stream> stream() const noexcept;
  /// The threshold, as ScanArgs takes it.
  [[nodiscard]] float least_merit(Metric metric) const noexcept;
};

/// A search that can be run for any of its queries with any k, with the results on the host.
class HostRanker {
 public:
  HostRanker() = default;
  HostRanker(const HostRanker&) = delete;
  HostRanker& operator=(const HostRanker&) = delete;
  virtual ~HostRanker() = default;

  /// Searches for `count` queries from `first` on, and waits. `count` is at most host_step_size(k).
  [[nodiscard]] virtual Neighbors rank_for_host(std::size_t first, std::size_t count,
                                                std::size_t k) = 0;
  [[nodiscard]] virtual std::size_t host_step_size(std::size_t k) const = 0;
  /// What has run. Its reason explains the method. The caller appends why this device.
  [[nodiscard]] virtual Plan plan() const = 0;
};

/// With fewer queries than these, a GEMM is bound by memory.
inline constexpr std::size_t kEfficientBatch = 256;

/// Encodes `count` queries from `first` on, in the call's current step. A bad query gets a status
/// if the queries are on the call's GPU, and throws otherwise. Queries that a GPU will read only
/// once stay in pinned host memory.
[[nodiscard]] compute::Queries encode_queries(runtime::Call& call, const Segment& segment,
                                              const MatrixView& queries, std::size_t first,
                                              std::size_t count, bool is_read_once = false);

/// Throws for the first bad query, as encode_queries would. A call of several steps checks first,
/// so that it fails before it has written any result.
void check_queries(runtime::Call& call, const compute::RowFormat& format,
                   const MatrixView& queries);

/// The status that a GPU would give each of these queries, which are on the host.
[[nodiscard]] std::vector<std::int32_t> statuses_of(runtime::Call& host,
                                                    const compute::RowFormat& format,
                                                    const MatrixView& queries);

/// How many of its `count` queries one step of the call has the memory for.
[[nodiscard]] std::size_t queries_that_fit(const runtime::Call& call,
                                           const compute::RowFormat& format, std::size_t count,
                                           std::size_t other_bytes_per_query);

/// How many queries one step of a scan takes. Besides fitting in memory, a step is short enough for
/// progress to show, and for a GPU, which cannot be interrupted, to be free soon after a timeout.
[[nodiscard]] std::size_t queries_per_step(const runtime::Call& call, const Segment& segment,
                                           std::size_t count, std::size_t other_bytes_per_query);

/// Views a matrix's elements as one column. One with uneven strides is first copied to the host.
[[nodiscard]] MatrixView as_column(runtime::Call& call, const MatrixView& view);

}  // namespace nearfield::index
