// Runs stages on one commit of a collection. The library does the searching, fusing and picking.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/qdrant/points/point_writer.h"
#include "server/qdrant/query/reader.h"

namespace nearfield::server::qdrant {

/// One run of a stage. The stage's own filter holds too.
struct StageRun {
  const Stage* stage = nullptr;
  std::size_t limit = 0;  ///< In place of the stage's limit and offset.
  std::string where = "{}";
  Strings excluded{};
  /// If set, the only rows that it may find. They ascend, and pass `where`.
  std::optional<collection::RowList> among{};
  std::size_t prefetch_factor = 1;  ///< Multiplies the limits of its prefetches.

  /// `limit`, or the number of candidates that MMR picks from.
  [[nodiscard]] std::size_t results_needed() const;
};

/// Runs the searches of one request.
class SearchRunner {
 public:
  /// The collection has a snapshot, and must outlive this object.
  SearchRunner(const SearchedCollection& searched, CallOptions call);
  SearchRunner(const SearchRunner&) = delete;
  SearchRunner& operator=(const SearchRunner&) = delete;

  [[nodiscard]] const collection::State& state() const noexcept { return state_; }
  [[nodiscard]] Cancellation& cancellation() noexcept { return cancellation_; }

  /// The results of each run, best first. Nearest searches that have the same settings go to the
  /// library as one batch.
  [[nodiscard]] std::vector<collection::Ranked> run(std::vector<StageRun> runs);

  /// Writes a list of the scored points that a stage has found.
  void write_points(JsonWriter& json, const Stage& stage,
                    std::span<const collection::ScoredRow> rows, const PointWriter& writer);

 private:
  using ScoredRows = std::vector<collection::ScoredRow>;

  [[nodiscard]] std::vector<collection::Ranked> run_prefetches(StageRun& outer);
  void search_together(std::span<const StageRun> runs, std::span<const std::size_t> chosen,
                       std::span<collection::Ranked> lists);
  [[nodiscard]] ScoredRows rank(const StageRun& run,
                                std::span<const collection::Ranked> prefetched);
  [[nodiscard]] ScoredRows rank_by_examples(const StageRun& run, const Examples& examples);
  [[nodiscard]] ScoredRows rank_by_formula(const StageRun& run, const Formula& formula,
                                           std::span<const collection::Ranked> prefetched);
  [[nodiscard]] ScoredRows rank_by_id(const StageRun& run);
  [[nodiscard]] ScoredRows rank_by_order(const StageRun& run, const OrderBy& order);
  [[nodiscard]] ScoredRows diversify(const StageRun& run, ScoredRows pool);
  /// The rows that a run may find, and that also pass `where`, ascending.
  [[nodiscard]] collection::RowList eligible_rows(const StageRun& run,
                                                  std::string_view where = "{}");
  [[nodiscard]] CallOptions remaining_call() const {
    return {.timeout = cancellation_.remaining(), .interrupt = call_.interrupt};
  }

  const Snapshot& snapshot_;
  const Schema& schema_;
  const collection::State& state_;
  CallOptions call_;
  Cancellation cancellation_;
  /// For each stage that orders: the `order_value` of each row that it has found.
  std::unordered_map<const Stage*, std::unordered_map<std::uint32_t, std::string>> order_values_;
};

/// A `where` for the records that have the vector.
[[nodiscard]] std::string where_has(const VectorSchema& vector);

}  // namespace nearfield::server::qdrant
