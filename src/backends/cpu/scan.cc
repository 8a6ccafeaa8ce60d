// The operations that pass over a table's rows, and the choice between the ways to scan.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <type_traits>

#include "backends/cpu/hamming_scan.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/prefiltered_scan.h"
#include "backends/cpu/row_batch.h"
#include "backends/cpu/scanner.h"
#include "backends/cpu/shortlists.h"
#include "backends/cpu/sifter.h"
#include "backends/cpu/tasks.h"
#include "nearfield/search.h"

namespace nearfield::cpu {
namespace {

using compute::RowTable;

/// How many queries are scored against one batch of rows while it stays in the cache.
constexpr std::size_t kSharingQueries = 32;
constexpr std::size_t kBatchBytes = std::size_t{128} << 10;

std::size_t pair_cost(const RowTable& table) {
  constexpr std::size_t kRankingCost = 32;
  const compute::RowFormat& format = table.format();
  return (format.storage == Storage::kPq ? format.dim : format.row_bytes()) + kRankingCost;
}

Tasks direct_tasks(const RowTable& table, std::size_t queries) {
  return Tasks({.queries = queries,
                .items = table.rows(),
                .pair_cost = pair_cost(table),
                .sharing = kSharingQueries});
}

/// Calls `visit(query, rows, worker)` until each query has been given each row that passes `mask`.
/// A RowBatch holds only such rows; a RowRun may hold masked ones too. `tasks` are direct_tasks.
template <class Visit>
void visit_all(const RowTable& table, const std::uint32_t* mask, std::size_t query_count,
               const Tasks& tasks, Cancellation& cancellation, const Visit& visit) {
  const std::size_t fitting = round_up(ceil_div(kBatchBytes, table.format().row_bytes()), 16);
  const std::size_t limit = query_count > 1 ? fitting : SIZE_MAX;
  tasks.run(cancellation, [&](Range queries, Range rows, std::size_t worker) {
    const auto visit_each = [&](const auto& some) {
      for (std::size_t query = queries.first; query < queries.last; ++query) {
        visit(query, some, worker);
      }
    };
    if (suits_runs(table, mask, rows)) {
      while (rows.size() > 0) {
        visit_each(take_run(table, rows, std::min(limit, RowRun::kCapacity)));
      }
      return;
    }
    RowBatch batch;
    RowStreams streams(table, mask, rows);
    while (streams.take(std::min(limit, RowBatch::kCapacity), batch)) {
      visit_each(batch);
    }
  });
}

void scan_directly(Scanner& scanner, Cancellation& cancellation) {
  const Tasks tasks = direct_tasks(scanner.table(), scanner.query_count());
  visit_all(scanner.table(), scanner.mask(), scanner.query_count(), tasks, cancellation,
            [&](std::size_t query, const auto& rows, std::size_t /*worker*/) {
              if (scanner.is_searched(query)) {
                scanner.consider(query, rows);
              }
            });
}

void scan_by_sketch(Scanner& scanner, compute::Context context) {
  // These are for rows in the cache, where a sketch gains least. A survivor's overhead weighs more
  // on short rows.
  const double overhead = 400.0 / scanner.table().format().dim;
  const Ledger::Costs costs{
      .coarse = 0.45, .fine = 0.8, .refining = 1.2 + overhead, .scoring = 1.5 + overhead};
  const Tasks tasks = direct_tasks(scanner.table(), scanner.query_count());
  Sifter sifter(scanner, costs, tasks.workers(), context);
  visit_all(scanner.table(), scanner.mask(), scanner.query_count(), tasks, context.cancellation,
            [&](std::size_t query, const auto& rows, std::size_t worker) {
              if (!scanner.is_searched(query)) {
                return;
              }
              if (sifter.covers(rows)) {
                sifter.consider(query, rows, sifter.ledger(worker));
              } else {
                scanner.consider(query, rows);
              }
            });
}

void scan_allowed(Scanner& scanner, std::size_t longest, Cancellation& cancellation) {
  const Tasks tasks({.queries = scanner.query_count(),
                     .items = longest,
                     .pair_cost = pair_cost(scanner.table())});
  tasks.run(cancellation, [&](Range queries, Range items, std::size_t /*worker*/) {
    RowBatch batch;
    for (std::size_t query = queries.first; query < queries.last; ++query) {
      if (!scanner.is_searched(query)) {
        continue;
      }
      const std::span<const std::uint32_t> list = scanner.allowed(query);
      Range part{.first = items.first, .last = std::min(items.last, list.size())};
      while (take_listed(scanner.table(), scanner.mask(), list, part, batch)) {
        scanner.consider(query, batch);
      }
    }
  });
}

/// Reads some of a block's rows, which are numbered from the block's first.
void read_block(const compute::Block& block, Range rows, const compute::RowFormat& format) {
  const Kernels& kernels = best_kernels();
  const std::byte* first = block.vectors.address() + rows.first * block.stride;
  if (block.stride == (block.padded ? format.padded_bytes() : format.row_bytes())) {
    kernels.read(first, rows.size() * block.stride);
    return;
  }
  for (std::size_t row = 0; row < rows.size(); ++row) {
    kernels.read(first + row * block.stride, format.row_bytes());
  }
}

}  // namespace

void scan(const compute::ScanArgs& args, compute::Context context) {
  const compute::Workspace::Scope scope(context.workspace);
  const compute::Buffer numbers = context.workspace.take<std::uint32_t>(args.queries.count);
  const std::span all(numbers.address<std::uint32_t>(), args.queries.count);
  std::iota(all.begin(), all.end(), 0);
  scan_picked(args, all, context);
}

void scan_picked(const compute::ScanArgs& args, std::span<const std::uint32_t> queries,
                 compute::Context context) {
  const std::size_t k = Scanner::k_of(args);
  const std::size_t most_queries = std::min(Shortlists::passes(queries.size(), k).step,
                                            most_prefiltered_queries(args.table->format()));
  const Split passes = Split::evenly(queries.size(), most_queries);
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    const compute::Workspace::Scope scope(context.workspace);
    Scanner scanner(args, queries.subspan(passes[pass].first, passes[pass].size()), context);
    if (args.allow) {
      scan_allowed(scanner, args.allow.longest, context.cancellation);
    } else if (bit_tiles_pay(scanner)) {
      scan_bit_tiles(scanner, context);
    } else if (prefilter_pays(scanner)) {
      scan_prefiltered(scanner, context);
    } else if (Sifter::may_pay(scanner)) {
      scan_by_sketch(scanner, context);
    } else {
      scan_directly(scanner, context.cancellation);
    }
    scanner.finish();
  }
}

void score(const compute::ScoreArgs& args, compute::Context context) {
  const Kernels& kernels = best_kernels();
  const RowTable& table = *args.table;
  const std::size_t stride = table.format().target_stride();
  const bool lower_is_better = compute::is_distance(table.format().metric);
  const auto write_scores = [&]<class Rows>(std::size_t query, const Rows& rows,
                                            std::size_t /*worker*/) {
    std::array<float, Rows::kCapacity> merits;
    if (args.queries.status.address<std::int32_t>()[query] == kOk) {
      const float* vector = args.queries.vectors.address<float>() + query * stride;
      if constexpr (std::is_same_v<Rows, RowRun>) {
        kernels.score_run(table.format(), vector, rows, merits.data());
      } else {
        kernels.score(table.format(), vector, rows, merits.data());
      }
    } else {
      merits.fill(NAN);
    }
    float* scores = args.scores.address<float>() + query * table.rows();
    for (std::size_t i = 0; i < rows.size; ++i) {
      // The sum turns -0 into 0, as it does in a key.
      scores[rows.number(i)] = compute::flip_if(lower_is_better, merits[i] + 0.0F);
    }
  };
  visit_all(table, nullptr, args.queries.count, direct_tasks(table, args.queries.count),
            context.cancellation, write_scores);
}

void read(const RowTable& table, compute::Context context) {
  const Tasks tasks = direct_tasks(table, 1);
  tasks.run(context.cancellation, [&](Range /*queries*/, Range rows, std::size_t /*worker*/) {
    while (rows.first < rows.last) {
      const compute::Block& block = block_of(table, rows.first);
      const Range inside{.first = rows.first - block.first_row,
                         .last = std::min<std::size_t>(rows.last - block.first_row, block.rows)};
      read_block(block, inside, table.format());
      rows.first += inside.size();
    }
  });
}

}  // namespace nearfield::cpu
