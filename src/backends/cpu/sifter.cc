#include "backends/cpu/sifter.h"

#include <algorithm>
#include <array>
#include <functional>
#include <memory>

#include "backends/cpu/sketch.h"
#include "backends/cpu/tasks.h"

namespace nearfield::cpu {
namespace {

using compute::Precision;

/// So many scattered rows are prefetched at once, and then tested or scored against a fresh cut.
constexpr std::size_t kGatheredRows = 64;

/// The first of some ascending rows, as far as they are in one block and dense enough to be read as
/// a run.
std::span<const std::uint32_t> dense_front(const compute::RowTable& table,
                                           std::span<const std::uint32_t> rows) {
  constexpr std::size_t kWidestStep = 6;  // On average.
  static_assert(kWidestStep * (RowBatch::kCapacity + 8) <= RowRun::kCapacity);
  const compute::Block& block = block_of(table, rows.front());
  std::size_t count = 1;
  while (count < rows.size() && rows[count] - block.first_row < block.rows &&
         rows[count] - rows.front() < kWidestStep * (count + 8)) {
    ++count;
  }
  return rows.first(count);
}

}  // namespace

bool Sifter::may_pay(const Scanner& scanner) noexcept {
  return scanner.table().has_sketch() && scanner.table().rows() >= 16 * scanner.k();
}

Sifter::Sifter(Scanner& scanner, const Ledger::Costs& costs, std::size_t workers,
               compute::Context context)
    : scanner_(scanner),
      table_(CpuTable::of(scanner.table())),
      sketched_rows_(
          advance_sketch(table_, scanner.query_count() * scanner.most_passing(), context)),
      values_(context.workspace.take(scanner.query_count() * 2 * table_.plane_bytes())),
      queries_(context.workspace.take<SketchQuery>(scanner.query_count())),
      ledgers_(context.workspace.take<Ledger>(workers)) {
  const auto results = static_cast<double>(scanner.query_count() * scanner.k());
  std::uninitialized_fill_n(ledgers_.address<Ledger>(), workers,
                            Ledger(costs, results / static_cast<double>(workers)));
  const std::size_t pitch = 2 * table_.plane_bytes();
  const Tasks tasks({.queries = scanner.query_count(), .pair_cost = 16 * pitch});
  tasks.run(context.cancellation, [&](Range queries, Range /*items*/, std::size_t /*worker*/) {
    for (std::size_t query = queries.first; query < queries.last; ++query) {
      if (scanner.is_searched(query)) {
        queries_.address<SketchQuery>()[query] =
            scanner.kernels().round_query(table_.format(), table_.centre(), scanner.vector(query),
                                          values_.address<std::int8_t>() + query * pitch);
      }
    }
  });
}

Sieve Sifter::sieve_for(std::size_t query) const noexcept {
  const SketchQuery& rounded = queries_.address<SketchQuery>()[query];
  return {&rounded, rounded.terms.cut(scanner_.least_merit(query))};
}

void Sifter::consider(std::size_t query, const RowRun& rows, Ledger& ledger) noexcept {
  for (std::size_t done = 0; done < rows.size;) {
    const RowRun part = rows.slice(done, std::min(ledger.stake(), rows.size - done));
    const Precision precision = ledger.precision();
    Ledger::Tally tally{.pairs = part.size};
    if (precision == Precision::kDirect) {
      scanner_.consider(query, part);
    } else {
      RunSurvivors room;
      const std::span survivors =
          sift_run(query, precision, {.first = part.first, .last = part.first + part.size}, room,
                   [&](std::uint32_t row) { return compute::passes(scanner_.mask(), row); });
      tally.is_swamped = ledger.is_swamped(precision, part.size, survivors.size());
      if (tally.is_swamped) {
        scanner_.consider(query, part);
      } else {
        follow_up(query, precision, survivors, tally);
      }
    }
    ledger.record(precision, tally);
    done += part.size;
  }
}

void Sifter::consider(std::size_t query, const RowBatch& rows, Ledger& ledger) noexcept {
  if (ledger.precision() == Precision::kDirect) {
    scanner_.consider(query, rows);
    ledger.record(Precision::kDirect, {.pairs = rows.size});
    return;
  }
  for (std::size_t done = 0; done < rows.size;) {
    const Precision precision = ledger.precision();
    const std::span part =
        std::span(rows.numbers).subspan(done, std::min(ledger.stake(), rows.size - done));
    const std::span dense = dense_front(table_, part);
    Ledger::Tally tally{.pairs = dense.size()};
    if (precision != Precision::kDirect && 2 * dense.size() >= kGatheredRows) {
      const Range run{.first = dense.front(), .last = std::size_t{dense.back()} + 1};
      tally.tests = run.size() / 2;  // Scattered rows take twice as long to score.
      RunSurvivors room;
      const auto is_listed = [&](std::uint32_t row) {
        return std::ranges::binary_search(dense, row);
      };
      follow_up(query, precision, sift_run(query, precision, run, room, is_listed), tally);
    } else {
      std::array<std::uint32_t, kGatheredRows> numbers;
      const std::span some = std::span(numbers).first(std::min(part.size(), kGatheredRows));
      std::copy_n(part.begin(), some.size(), some.begin());
      // A scattered sketch costs several cache misses, which weigh more against a short row.
      tally.pairs = some.size();
      tally.tests = some.size() + some.size() * 6 * kCacheLine / table_.format().row_bytes();
      follow_up(query, precision,
                precision == Precision::kDirect ? some : sift(query, precision, some), tally);
    }
    ledger.record(precision, tally);
    done += tally.pairs;
  }
}

template <class Predicate>
std::span<std::uint32_t> Sifter::sift_run(std::size_t query, Precision precision, Range rows,
                                          RunSurvivors& room,
                                          const Predicate& is_wanted) const noexcept {
  const SketchPlace start = table_.locate_sketch(static_cast<std::uint32_t>(rows.first));
  const std::size_t count =
      scanner_.kernels().sift_run(sieve_for(query), precision, start, rows, room.data());
  return {room.data(), std::remove_if(room.data(), room.data() + count, std::not_fn(is_wanted))};
}

void Sifter::pack(const RowBatch& rows, SketchTile& tile) const noexcept {
  SketchBatch batch;
  table_.gather_sketches(std::span(rows.numbers).first(rows.size), Precision::kCoarse, batch);
  scanner_.kernels().pack_sketches(table_.format(), batch, tile);
}

void Sifter::consider(Range queries, const RowBatch& rows, const SketchTile& tile,
                      Ledger& ledger) noexcept {
  Ledger::Tally tally{.pairs = queries.size() * rows.size};
  std::array<std::size_t, SketchTile::kQueries> numbers;
  std::array<Sieve, SketchTile::kQueries> sieves;
  std::array<TileSurvivors, SketchTile::kQueries> survivors;
  while (queries.first < queries.last) {
    std::size_t count = 0;
    for (; queries.first < queries.last && count < sieves.size(); ++queries.first) {
      if (scanner_.is_searched(queries.first)) {
        numbers[count] = queries.first;
        sieves[count++] = sieve_for(queries.first);
      }
    }
    if (count == 0) {
      break;
    }
    std::fill(sieves.begin() + count, sieves.end(), sieves[0]);
    scanner_.kernels().sift_tile(tile, sieves.data(), survivors.data());
    for (std::size_t slot = 0; slot < count; ++slot) {
      const std::span passed = std::span(survivors[slot].positions).first(survivors[slot].size);
      std::ranges::transform(passed, passed.begin(),
                             [&](std::uint32_t position) { return rows.number(position); });
      follow_up(numbers[slot], Precision::kCoarse, passed, tally);
    }
  }
  ledger.record(Precision::kCoarse, tally);
}

std::span<std::uint32_t> Sifter::sift(std::size_t query, Precision precision,
                                      std::span<std::uint32_t> rows) const noexcept {
  SketchBatch batch;
  table_.gather_sketches(rows, precision, batch);
  return rows.first(scanner_.kernels().sift_batch(sieve_for(query), precision, batch, rows.data()));
}

void Sifter::follow_up(std::size_t query, Precision passed, std::span<std::uint32_t> rows,
                       Ledger::Tally& tally) noexcept {
  const Split parts{.count = rows.size(), .step = kGatheredRows};
  for (std::size_t part = 0; part < parts.size(); ++part) {
    std::span left = rows.subspan(parts[part].first, parts[part].size());
    if (passed == Precision::kCoarse) {
      tally.refined += left.size();
      left = sift(query, Precision::kFine, left);
    }
    if (left.empty()) {
      continue;
    }
    RowBatch batch;
    for (const std::uint32_t row : left) {
      const CpuTable::Place place = table_.locate(row);
      __builtin_prefetch(place.vector);
      batch.push(place.vector, {*place.norm, 0}, row);
    }
    tally.scored += batch.size;
    scanner_.consider(query, batch);
  }
}

}  // namespace nearfield::cpu
