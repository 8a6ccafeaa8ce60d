#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/ledger.h"
#include "backends/cpu/scanner.h"
#include "backends/cpu/sketch_batch.h"
#include "backends/cpu/table.h"
#include "compute/device.h"

namespace nearfield::cpu {

/// Uses a table's sketch to spare a Scanner the rows that cannot be results. Rows are tested at the
/// coarse precision, the survivors at the fine one, and those that are left are scored directly.
/// The cuts come from the scanner's shortlists, which all threads share. Thread-safe, if each
/// thread has its own ledger.
class Sifter {
 public:
  /// Whether the table has a sketch, and enough rows to rule some out.
  [[nodiscard]] static bool may_pay(const Scanner& scanner) noexcept;

  /// Advances a sketch that lags, rounds the scanner's queries, and opens a ledger for each worker.
  /// Takes memory from the workspace's current scope.
  Sifter(Scanner& scanner, const Ledger::Costs& costs, std::size_t workers,
         compute::Context context);

  [[nodiscard]] Ledger& ledger(std::size_t worker) noexcept {
    return ledgers_.address<Ledger>()[worker];
  }

  /// Whether some ascending rows are all sketched. No others may be given to it.
  template <class Rows>
  [[nodiscard]] bool covers(const Rows& rows) const noexcept {
    return rows.number(rows.size - 1) < sketched_rows_;
  }

  /// These two are Scanner::consider, for a query that is searched.
  void consider(std::size_t query, const RowRun& rows, Ledger& ledger) noexcept;
  void consider(std::size_t query, const RowBatch& rows, Ledger& ledger) noexcept;

  /// Packs rows that pass the mask into a tile.
  void pack(const RowBatch& rows, SketchTile& tile) const noexcept;
  /// Considers the `rows` that were packed into `tile`, for each of the queries that is searched.
  void consider(Range queries, const RowBatch& rows, const SketchTile& tile,
                Ledger& ledger) noexcept;

 private:
  using RunSurvivors = std::array<std::uint32_t, RowRun::kCapacity>;

  [[nodiscard]] Sieve sieve_for(std::size_t query) const noexcept;

  /// Tests consecutive rows of one block, and returns the survivors that are wanted, in `room`.
  template <class Predicate>
  [[nodiscard]] std::span<std::uint32_t> sift_run(std::size_t query, compute::Precision precision,
                                                  Range rows, RunSurvivors& room,
                                                  const Predicate& is_wanted) const noexcept;
  /// Tests a few rows at one precision, and returns the survivors, which take the front of `rows`.
  [[nodiscard]] std::span<std::uint32_t> sift(std::size_t query, compute::Precision precision,
                                              std::span<std::uint32_t> rows) const noexcept;
  /// Takes the survivors of a test at `passed` through the remaining precisions.
  void follow_up(std::size_t query, compute::Precision passed, std::span<std::uint32_t> rows,
                 Ledger::Tally& tally) noexcept;

  Scanner& scanner_;
  const CpuTable& table_;
  std::uint32_t sketched_rows_;
  compute::Buffer values_;
  compute::Buffer queries_;
  compute::Buffer ledgers_;
};

}  // namespace nearfield::cpu
