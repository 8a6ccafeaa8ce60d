#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "index/placement/corpus_impl.h"
#include "index/search/host_arrays.h"
#include "index/search/query.h"

namespace nearfield::index {

/// Some of a Query's vectors, by their ascending positions in it.
using QueryNumbers = std::span<const std::size_t>;

[[nodiscard]] std::vector<std::size_t> consecutive_queries(std::size_t first, std::size_t count);

/// Checks a Query and brings all its arrays to the host, so that smaller Queries can be cut from
/// it: for some of its vectors, and for one shard's rows.
class QuerySplitter {
 public:
  /// A smaller Query, with the arrays that it points to. Its results go to the host.
  class Part {
   public:
    /// `vectors` are those of `numbers`, and must outlive the part.
    Part(const QuerySplitter& whole, const MatrixView& vectors, QueryNumbers numbers,
         const RowMap& rows);
    Part(const Part&) = delete;
    Part& operator=(const Part&) = delete;

    SearchOptions options;
    Query query;

   private:
    struct Lists {
      std::vector<std::int64_t> offsets;
      std::vector<std::int64_t> rows;
      std::vector<std::uint32_t> list_numbers;
    };
    Lists allow_;
    Lists exclude_;
  };

  QuerySplitter(const CorpusImpl& corpus, const Query& query, Cancellation& cancellation);

  /// A status for each query. Bad values in device arrays get one, as they would on the device, and
  /// the results of those queries are to be dropped.
  [[nodiscard]] std::span<const std::int32_t> status() const noexcept { return status_; }
  [[nodiscard]] bool has_allow_lists() const noexcept { return static_cast<bool>(filters_.allow); }

  /// The vectors of some queries. Stored rows are read from the originals, or else from `shards`.
  [[nodiscard]] MatrixView vectors(Shards shards, QueryNumbers numbers) const;

 private:
  void take_input();
  void take_filters();
  [[nodiscard]] RowFilter to_host(const RowFilter& filter, const char* name);
  [[nodiscard]] std::int64_t own_row(std::size_t number) const;

  const CorpusImpl& corpus_;
  const Query& query_;
  std::size_t count_;
  runtime::Call host_;
  std::vector<std::int32_t> status_;
  MatrixView vectors_;
  std::optional<HostNumbers> own_rows_;
  std::deque<HostNumbers> numbers_;
  compute::ScanArgs filters_;      ///< By global row numbers.
  std::optional<Bitmap> allowed_;  ///< Query::allowed, if `allow` or `exclude` narrows it.
};

}  // namespace nearfield::index
