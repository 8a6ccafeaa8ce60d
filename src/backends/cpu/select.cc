#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>

#include "backends/cpu/kernels.h"
#include "backends/cpu/operations.h"
#include "backends/cpu/shortlists.h"
#include "backends/cpu/tasks.h"
#include "backends/cpu/values.h"
#include "nearfield/search.h"

namespace nearfield::cpu {
namespace {

/// The top-k threshold is read again after this many columns.
constexpr std::size_t kChunk = 1024;

/// Offers the values that beat the threshold. `values` is at most kChunk long.
void offer_chunk(std::span<const float> values, std::size_t first_col, float sign,
                 Shortlists& shortlists, std::size_t query) {
  const compute::Key bar = shortlists.bar(query);
  std::array<std::uint32_t, kChunk> positions;
  const std::size_t found = best_kernels().find(values.data(), values.size(), sign,
                                                compute::merit_of(bar), positions.data());
  std::array<compute::Key, kChunk> keys;
  std::size_t kept = 0;
  for (const std::uint32_t position : std::span(positions).first(found)) {
    const auto col = static_cast<std::uint32_t>(first_col + position);
    keys[kept] = compute::make_key(sign * values[position], col);
    kept += keys[kept] > bar ? 1 : 0;
  }
  shortlists.offer(query, std::span(keys).first(kept));
}

/// `rows` of the matrix are the queries of `shortlists`.
void offer_rows(const compute::SelectArgs& args, Range rows, Shortlists& shortlists,
                Cancellation& cancellation) {
  const Elements scores = args.scores.elements();
  const float sign = args.largest ? 1.0F : -1.0F;
  const Tasks tasks({.queries = rows.size(), .items = scores.cols, .pair_cost = 2 * sizeof(float)});
  tasks.run(cancellation, [&](Range queries, Range cols, std::size_t /*worker*/) {
    std::array<float, kChunk> scratch;
    for (std::size_t query = queries.first; query < queries.last; ++query) {
      for (std::size_t col = cols.first; col < cols.last; col += kChunk) {
        const Range chunk{.first = col, .last = std::min(col + kChunk, cols.last)};
        offer_chunk(values_of(scores, rows.first + query, chunk, scratch.data()), col, sign,
                    shortlists, query);
      }
    }
  });
}

}  // namespace

void select(const compute::SelectArgs& args, compute::Context context) {
  const std::size_t k = std::max<std::size_t>(1, std::min(args.results.width, args.scores.cols));
  const compute::Key floor = compute::floor_key(std::numeric_limits<float>::lowest());
  const Split passes = Shortlists::passes(args.scores.rows, k);
  for (std::size_t pass = 0; pass < passes.size(); ++pass) {
    const Range rows = passes[pass];
    const compute::Workspace::Scope scope(context.workspace);
    Shortlists shortlists(rows.size(), k, floor, context);
    offer_rows(args, rows, shortlists, context.cancellation);
    const compute::ResultSlots slots = args.results.from(rows.first).slots(!args.largest);
    shortlists.write(slots);
    std::fill_n(slots.status, rows.size(), kOk);
  }
}

}  // namespace nearfield::cpu
