#include "backends/cpu/sifter.h"

#include <algorithm>
#include <array>
#include <memory>

#include "backends/cpu/tasks.h"

namespace nearfield::cpu {
namespace {

using compute::Precision;

/// So many scattered rows are prefetched at once, and then tested or scored against a fresh cut.
constexpr std::size_t kGatheredRows = 64;

}  // namespace

bool Sifter::may_pay(const Scanner& scanner) noexcept {
  return scanner.table().has_sketch() && scanner.table().rows() >= 16 * scanner.k();
}

Sifter::Sifter(Scanner& scanner, const Ledger::Costs& costs, std::size_t workers,
               compute::Context context)
    : scanner_(scanner),
      table_(CpuTable::of(scanner.table())),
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
      std::array<std::uint32_t, RowRun::kCapacity> survivors;
      const std::size_t count = scanner_.kernels().sift_run(
          sieve_for(query), precision, table_.locate_sketch(part.number(0)),
          {.first = part.first, .last = part.first + part.size}, survivors.data());
      const auto masked = std::ranges::remove_if(
          survivors.data(), survivors.data() + count,
          [&](std::uint32_t row) { return !compute::passes(scanner_.mask(), row); });
      follow_up(query, precision, {survivors.data(), masked.begin()}, tally);
    }
    ledger.record(precision, tally);
    done += part.size;
  }
}

void Sifter::consider(std::size_t query, const RowBatch& rows, Ledger& ledger) noexcept {
  for (std::size_t done = 0; done < rows.size;) {
    Ledger::Tally tally{.pairs = std::min(ledger.stake(), rows.size - done)};
    const Precision precision = ledger.precision();
    if (precision == Precision::kDirect && done == 0) {
      tally.pairs = rows.size;
      scanner_.consider(query, rows);
    } else {
      std::array<std::uint32_t, RowBatch::kCapacity> numbers;
      const std::span part = std::span(numbers).first(tally.pairs);
      std::copy_n(rows.numbers.begin() + done, part.size(), part.begin());
      follow_up(query, precision,
                precision == Precision::kDirect ? part : sift(query, precision, part), tally);
    }
    ledger.record(precision, tally);
    done += tally.pairs;
  }
}

void Sifter::pack(const RowBatch& rows, SketchTile& tile) const noexcept {
  SketchBatch batch;
  table_.gather_sketches(std::span(rows.numbers).first(rows.size), tile.precision, batch);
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
      follow_up(numbers[slot], tile.precision, passed, tally);
    }
  }
  ledger.record(tile.precision, tally);
}

std::span<std::uint32_t> Sifter::sift(std::size_t query, Precision precision,
                                      std::span<std::uint32_t> rows) const noexcept {
  const Sieve sieve = sieve_for(query);
  const Split parts{.count = rows.size(), .step = kGatheredRows};
  SketchBatch batch;
  std::size_t count = 0;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    table_.gather_sketches(rows.subspan(parts[part].first, parts[part].size()), precision, batch);
    count += scanner_.kernels().sift_batch(sieve, precision, batch, rows.data() + count);
  }
  return rows.first(count);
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
