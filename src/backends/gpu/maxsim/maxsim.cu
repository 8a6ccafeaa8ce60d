// The kernels of MaxSim around its GEMM, and the order in which they run.
#include <algorithm>
#include <cmath>

#include "backends/gpu/kernels/scoring.cuh"
#include "backends/gpu/maxsim/maxsim.h"
#include "backends/gpu/scan.h"
#include "backends/gpu/table.h"

namespace nearfield::gpu {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kDirectThreads = 512;
constexpr unsigned kDepth = 3;  ///< The pieces of each row that a lane has in flight.
/// A *team* of this many lanes takes the rows of a document, or the vectors of a query.
constexpr unsigned kTeamSize = 8;

struct Args {
  ScanView scan;
  const std::uint32_t* query_starts;
  const std::uint32_t* document_starts;
  std::uint32_t queries;
  std::uint32_t documents;
  const std::uint32_t* mask;
  float* merits;
};

/// The sum of `term(vector)` over a query's vectors. Bounds and merits are both summed here, in the
/// same order, so rounding cannot put a bound below its merit. The whole warp calls it.
template <class Term>
NEARFIELD_DEVICE float sum_in_team(std::uint32_t first, std::uint32_t end, Term term) {
  constexpr unsigned kAtOnce = 4;
  float sum = 0;
  for (first += thread_index() % kTeamSize; first < end; first += kAtOnce * kTeamSize) {
    float terms[kAtOnce];
    NEARFIELD_UNROLL
    for (unsigned i = 0; i < kAtOnce; ++i) {
      terms[i] = first + i * kTeamSize < end ? term(first + i * kTeamSize) : 0.0F;
    }
    sum += (terms[0] + terms[1]) + (terms[2] + terms[3]);
  }
  NEARFIELD_UNROLL
  for (unsigned distance = kTeamSize / 2; distance > 0; distance /= 2) {
    sum += shuffle_xor(sum, distance);
  }
  return sum;
}

struct DirectArgs {
  Args maxsim;
  const std::int64_t* candidates;
  std::size_t candidates_stride;  ///< 0 if the queries share them.
  std::size_t width;
  std::uint32_t longest_query;
  float* best;  ///< `longest_query` floats for each block.
  ItemRange items;
};

/// A block scores one candidate for one query, a vector to a warp and a row to a lane.
template <class Element>
NEARFIELD_KERNEL(kDirectThreads, 1)
void direct_kernel(const NEARFIELD_ARGUMENTS DirectArgs direct) {
  const Args& args = direct.maxsim;
  float* best = direct.best + std::size_t{block_index()} * direct.longest_query;
  for (std::size_t item = direct.items.first + block_index(); item < direct.items.end;
       item += grid_size()) {
    const std::size_t query = item / direct.width;
    const std::int64_t document =
        direct.candidates[query * direct.candidates_stride + item % direct.width];
    const std::uint32_t first_row = document >= 0 ? args.document_starts[document] : 0;
    const std::uint32_t rows = document >= 0 ? args.document_starts[document + 1] - first_row : 0;
    const std::uint32_t first = args.query_starts[query];
    const std::uint32_t count = args.query_starts[query + 1] - first;
    for (std::uint32_t vector = warp_index(); vector < count; vector += warps_per_block()) {
      const float* const vectors[1] = {args.scan.queries.vector(first + vector)};
      float own = -compute::kInfinity;
      for (std::uint32_t row = lane_index(); row - lane_index() < rows; row += kWarpSize) {
        float merits[1];
        score_rows<Element, kDepth>(args.scan, row < rows ? first_row + row : compute::kNoRow,
                                    vectors, merits);
        own = row < rows ? fmaxf(own, merits[0]) : own;
      }
      own = reduce_warp(own, [](float left, float right) { return fmaxf(left, right); });
      if (lane_index() == 0) {
        best[vector] = own;
      }
    }
    sync_block();
    const float sum = sum_in_team(0, count, [&](std::uint32_t vector) { return best[vector]; });
    if (thread_index() == 0) {
      args.merits[item] = rows > 0 ? sum : NAN;
    }
    sync_block();
  }
}

void score_candidates(Launcher& launcher, compute::Workspace& workspace, const Args& args,
                      const compute::MaxSimArgs& given) {
  std::uint32_t longest = 0;
  for (std::uint32_t query = 0; query < args.queries; ++query) {
    longest = std::max(longest, given.queries.on_host[query + 1] - given.queries.on_host[query]);
  }
  const Launch launch{"maxsim",
                      for_float_element(args.scan.table.storage,
                                        [](auto element) {
                                          return entry_point<direct_kernel<decltype(element)>>();
                                        }),
                      kDirectThreads};
  const compute::Matrix& candidates = given.candidates;
  const std::size_t items = args.queries * candidates.cols;
  const std::size_t blocks = std::min<std::size_t>(items, launcher.resident_blocks(launch));
  const compute::Buffer best = workspace.take<float>(blocks * longest);
  const std::size_t rows_each = std::size_t{longest} * (args.scan.table.rows / args.documents + 1);
  launcher.run_in_parts(
      launch, items, launcher.limit().scoring(items, args.scan.table, rows_each), blocks,
      DirectArgs{.maxsim = args,
                 .candidates = candidates.buffer.address<std::int64_t>(),
                 .candidates_stride = candidates.row_stride / sizeof(std::int64_t),
                 .width = candidates.cols,
                 .longest_query = longest,
                 .best = best.address<float>(),
                 .items = {}});
}

struct OwnersArgs {
  Args maxsim;
  std::uint32_t* owners;
};

/// A team writes the owner of each row of one document.
NEARFIELD_KERNEL(kThreads, 1) void owners_kernel(const NEARFIELD_ARGUMENTS OwnersArgs args) {
  const Args& maxsim = args.maxsim;
  for (std::size_t item = global_index() / kTeamSize; item < maxsim.documents;
       item += global_size() / kTeamSize) {
    const auto document = static_cast<std::uint32_t>(item);
    const std::uint32_t owner = compute::passes(maxsim.mask, document) ? document : compute::kNoRow;
    const std::size_t end = maxsim.document_starts[document + 1];
    for (std::size_t row = maxsim.document_starts[document] + thread_index() % kTeamSize; row < end;
         row += kTeamSize) {
      args.owners[row] = owner;
    }
  }
}

struct SumArgs {
  Args maxsim;
  MaximaView step;
  compute::Estimator estimator;
  const std::uint32_t* distrust_all;
};

/// A team turns one document's maxima for one query into a bound.
NEARFIELD_KERNEL(kThreads, 1) void sum_kernel(const NEARFIELD_ARGUMENTS SumArgs args) {
  const Args& maxsim = args.maxsim;
  const MaximaView& step = args.step;
  const QueriesView& vectors = maxsim.scan.queries;
  const bool is_trusted = *args.distrust_all == 0;
  const std::uint32_t items = step.documents * maxsim.queries;
  for (auto item = static_cast<std::uint32_t>(global_index() / kTeamSize);
       item < round_up(items, kWarpSize / kTeamSize); item += global_size() / kTeamSize) {
    const std::uint32_t query = item % maxsim.queries;
    const std::uint32_t local = lesser(item / maxsim.queries, step.documents - 1);
    const std::uint32_t document = step.first_document + local;
    const std::uint32_t* maxima = step.maxima + std::size_t{local} * vectors.count;
    const bool is_eligible =
        maxsim.document_starts[document] < maxsim.document_starts[document + 1] &&
        compute::passes(maxsim.mask, document);
    const float sum = sum_in_team(
        maxsim.query_starts[query], maxsim.query_starts[query + 1], [&](std::uint32_t vector) {
          const float norm = vectors.norms[vector];
          const float estimate = compute::merit_of(compute::Key{maxima[vector]} << 32);
          return is_trusted && args.estimator.covers_query(norm)
                     ? args.estimator.most_merit(estimate, norm)
                     : compute::kInfinity;
        });
    if (thread_index() % kTeamSize == 0 && item < items) {
      maxsim.merits[std::size_t{query} * maxsim.documents + document] = is_eligible ? sum : NAN;
    }
  }
}

/// The number of the tile that holds a row.
std::uint32_t tile_of_row(const compute::RowTable& table, std::uint32_t row) {
  std::uint32_t tiles = 0;
  for (const compute::Block& block : table.blocks()) {
    if (row - block.first_row < block.rows) {
      return tiles + (row - block.first_row) / kTileRows;
    }
    tiles += ceil_div(block.rows, kTileRows);
  }
  return tiles;
}

/// Multiplies the tiles from `first` up to `end`.
void raise_by_tiles(Launcher& launcher, PrefilterArgs gemm, const MaximaView& step,
                    const hopper::RowMaps* row_maps, std::uint32_t first, std::uint32_t end) {
  const std::uint32_t vectors = round_up(gemm.scan.queries.count, kTileQueries);
  const auto most = static_cast<std::uint32_t>(launcher.limit().multiplying(
      std::min(end - first, UINT32_MAX / vectors), gemm.scan.table, vectors));
  for (; first < end; first += most) {
    gemm.phase = {.stride = 1, .growth = 0, .tiles = std::min(most, end - first), .skipped = first};
    if constexpr (hopper::kIsBuilt) {
      if (row_maps != nullptr) {
        hopper::raise_maxima(launcher, gemm, step, *row_maps);
        continue;
      }
    }
    raise_maxima_portably(launcher, gemm, step);
  }
}

void bound_all(Launcher& launcher, compute::Workspace& workspace, const Args& args,
               const compute::MaxSimArgs& given) {
  const ScanView& scan = args.scan;
  const std::size_t count = scan.queries.count;
  const std::uint32_t operand_bytes = round_up(scan.table.operand_bytes(), kOperandAlignment);
  const compute::Buffer operands = workspace.take((count + kEpilogueQueries) * operand_bytes);
  const compute::Buffer terms = workspace.take<QueryTerms>(count);
  const compute::Buffer unused_sizes = workspace.take<ListSize>(count);
  const compute::Buffer flags = workspace.take<std::uint32_t>(2);
  const compute::Buffer owners = workspace.take<std::uint32_t>(scan.table.rows);
  const std::size_t bytes_each = count * sizeof(std::uint32_t);
  const std::size_t wanted =
      std::min(args.documents * bytes_each, launcher.tuning().scratch_bytes / 2);
  const auto most_documents = static_cast<std::uint32_t>(
      std::max<std::size_t>(workspace.affordable(wanted) / bytes_each, 1));
  const compute::Buffer maxima = workspace.take(most_documents * bytes_each);

  const PrefilterArgs gemm{.scan = scan,
                           .estimator = estimator_for(scan.table),
                           .operands = operands.address(),
                           .operand_bytes = operand_bytes,
                           .terms = terms.address<QueryTerms>(),
                           .lists = nullptr,
                           .capacity = 0,
                           .list_sizes = unused_sizes.address<ListSize>(),
                           .picked = nullptr,
                           .picked_count = flags.address<std::uint32_t>(),
                           .distrust_all = flags.address<std::uint32_t>() + 1,
                           .phase = {},
                           .expanded = nullptr};
  start_prefilter(launcher, gemm);
  launcher.run({"owners", entry_point<owners_kernel>(), kThreads},
               ceil_div(args.documents, kThreads / kTeamSize),
               OwnersArgs{args, owners.address<std::uint32_t>()});
  const std::span starts = given.documents.on_host;
  for (std::uint32_t first = 0; first < args.documents;) {
    const MaximaView step{.owners = owners.address<std::uint32_t>(),
                          .first_document = first,
                          .documents = std::min(most_documents, args.documents - first),
                          .maxima = maxima.address<std::uint32_t>()};
    first += step.documents;
    platform::fill(step.maxima, 0, step.documents * bytes_each, launcher.stream());
    if (starts[step.first_document] < starts[first]) {
      raise_by_tiles(launcher, gemm, step, GpuTable::of(*given.table).row_maps(),
                     tile_of_row(*given.table, starts[step.first_document]),
                     tile_of_row(*given.table, starts[first] - 1) + 1);
    }
    launcher.run({"sum_maxima", entry_point<sum_kernel>(), kThreads},
                 std::size_t{args.queries} * ceil_div(step.documents, kThreads / kTeamSize),
                 SumArgs{args, step, gemm.estimator, gemm.distrust_all});
  }
}

}  // namespace

void run_maxsim(Launcher& launcher, compute::Workspace& workspace,
                const compute::MaxSimArgs& args) {
  const compute::Workspace::Scope scope(workspace);
  const Args view{.scan = view_of({.table = args.table, .queries = args.vectors}),
                  .query_starts = args.queries.starts.address<std::uint32_t>(),
                  .document_starts = args.documents.starts.address<std::uint32_t>(),
                  .queries = args.queries.size(),
                  .documents = args.documents.size(),
                  .mask = args.mask.address<std::uint32_t>(),
                  .merits = args.merits.address<float>()};
  args.candidates.buffer ? score_candidates(launcher, workspace, view, args)
                         : bound_all(launcher, workspace, view, args);
}

}  // namespace nearfield::gpu
