// MaxSim on the host. For bounds, a task packs the rows of its documents into tiles, one after
// another, and multiplies each by all panels of the queries' vectors. A document may span tiles, so
// the task carries each vector's best estimate from one tile into the next.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "backends/cpu/kernels.h"
#include "backends/cpu/operations.h"
#include "compute/estimate.h"

namespace nearfield::cpu {
namespace {

using compute::kInfinity;
using compute::MaxSimArgs;

Range range_at(const compute::Ranges& ranges, std::size_t number) {
  return {.first = ranges.on_host[number], .last = ranges.on_host[number + 1]};
}

const float* vector_at(const MaxSimArgs& args, std::size_t vector) {
  return args.vectors.vectors.address<float>() + vector * args.table->format().target_stride();
}

/// The bytes of an average document.
std::size_t document_bytes(const MaxSimArgs& args) {
  return (args.table->rows() / args.documents.size() + 1) * args.table->format().row_bytes();
}

float direct_maxsim(const MaxSimArgs& args, Range vectors, Range document) {
  std::array<float, RowRun::kCapacity> merits;
  float sum = document.size() > 0 ? 0 : NAN;
  for (std::size_t vector = vectors.first; vector < vectors.last; ++vector) {
    float best = -kInfinity;
    for (Range rest = document; rest.size() > 0;) {
      const RowRun run = take_run(*args.table, rest, RowRun::kCapacity);
      best_kernels().score_run(args.table->format(), vector_at(args, vector), run, merits.data());
      best = std::max(best, std::ranges::max(std::span(merits).first(run.size)));
    }
    sum += best;
  }
  return sum;
}

void score_candidates(const MaxSimArgs& args, Cancellation& cancellation) {
  const Elements candidates = args.candidates.elements();
  const Tasks tasks({.queries = candidates.rows,
                     .items = candidates.cols,
                     .pair_cost = args.vectors.count / candidates.rows * document_bytes(args)});
  tasks.run(cancellation, [&](Range queries, Range slots, std::size_t /*worker*/) {
    for (std::size_t query = queries.first; query < queries.last; ++query) {
      for (std::size_t slot = slots.first; slot < slots.last; ++slot) {
        const std::size_t at = query * candidates.cols + slot;
        const std::int64_t document = candidates.integer(at);
        args.merits.address<float>()[at] = document < 0
                                               ? NAN
                                               : direct_maxsim(args, range_at(args.queries, query),
                                                               range_at(args.documents, document));
      }
    }
  });
}

class MaxSimBounds {
 public:
  MaxSimBounds(const MaxSimArgs& args, compute::Context context)
      : args_(args),
        context_(context),
        format_(args.table->format()),
        shape_(best_kernels().shape),
        estimator_(format_.metric, format_.dim, 0.0F),
        depth_(round_up<std::size_t>(format_.dim, shape_.depth_step)),
        tile_rows_(
            std::min(round_up(shape_.tile_bytes / (depth_ * sizeof(float)) + 1, shape_.group_rows),
                     kMostTileRows)),
        panels_{.count = args.vectors.count, .step = shape_.panel_queries},
        padded_count_(panels_.size() * panels_.step),
        packed_(context.workspace.take<float>(padded_count_ * (depth_ + 1))) {}

  void run() {
    pack_vectors();
    // A task has a few tiles, since its last one is only partly filled.
    const std::size_t documents = args_.documents.size();
    const std::size_t tiles = std::clamp<std::size_t>(2048 / panels_.count, 4, 32);
    const Tasks tasks(
        Split{},
        Split::evenly(documents, tiles * tile_rows_ * documents / args_.table->rows() + 1));
    const std::size_t floats = round_up(tile_rows_ * depth_ + padded_count_, kCacheLine);
    const compute::Buffer scratch = context_.workspace.take<float>(tasks.workers() * floats);
    tasks.run(context_.cancellation, [&](Range /*queries*/, Range own, std::size_t worker) {
      Tile tile;
      tile.packed = scratch.address<float>() + worker * floats;
      tile.best = tile.packed + tile_rows_ * depth_;
      bound_documents(own, tile);
    });
  }

 private:
  struct Tile {
    RowBatch rows;
    /// For a document's last row, its number; else kNoRow.
    std::array<std::uint32_t, kMostTileRows> endings;
    float* packed;
    float* best;  ///< For each vector, its best estimate in the current document.
  };

  [[nodiscard]] float norm_of(std::size_t vector) const {
    return args_.vectors.norms.address<float>()[vector];
  }
  [[nodiscard]] float* panel_at(std::size_t panel) const {
    return packed_.address<float>() + panel * panels_.step * depth_;
  }
  [[nodiscard]] float* query_terms() const { return panel_at(panels_.size()); }
  [[nodiscard]] float& bound_at(std::size_t query, std::size_t document) const {
    return args_.merits.address<float>()[query * args_.documents.size() + document];
  }

  /// Scales the vectors to unit length. Those that get no estimates are left zero.
  void pack_vectors() {
    std::fill_n(panel_at(0), padded_count_ * (depth_ + 1), 0.0F);
    for (std::uint32_t query = 0; query < args_.queries.size(); ++query) {
      query_of_.resize(range_at(args_.queries, query).last, query);
    }
    for (std::size_t vector = 0; vector < panels_.count; ++vector) {
      if (const float norm = norm_of(vector); estimator_.covers_query(norm) && norm > 0) {
        query_terms()[vector] = estimator_.query_term(norm);
        float* packed = panel_at(vector / panels_.step) + vector % panels_.step;
        for (std::size_t i = 0; i < format_.dim; ++i) {
          packed[i * panels_.step] = vector_at(args_, vector)[i] / norm;
        }
      }
    }
  }

  void bound_documents(Range documents, Tile& tile) const {
    std::fill_n(tile.best, padded_count_, -kInfinity);
    for (auto document = static_cast<std::uint32_t>(documents.first); document < documents.last;
         ++document) {
      Range rows = range_at(args_.documents, document);
      const bool is_eligible =
          rows.size() > 0 && compute::passes(args_.mask.address<std::uint32_t>(), document);
      for (std::size_t query = 0; query < args_.queries.size(); ++query) {
        bound_at(query, document) = is_eligible ? 0 : NAN;
      }
      while (is_eligible && rows.size() > 0) {
        const std::size_t filled = tile.rows.size;
        append_rows(*args_.table, nullptr, rows, tile_rows_ - filled, tile.rows);
        std::fill_n(&tile.endings[filled], tile.rows.size - filled, compute::kNoRow);
        tile.endings[tile.rows.size - 1] = rows.size() == 0 ? document : compute::kNoRow;
        if (tile.rows.size == tile_rows_) {
          multiply(tile);
        }
      }
    }
    if (tile.rows.size > 0) {
      multiply(tile);
    }
  }

  /// Adds the tile's rows to their documents' bounds, and empties it.
  void multiply(Tile& tile) const {
    std::array<float, kMostTileRows> scales;
    std::array<float, kMostTileRows> biases;
    for (std::size_t row = 0; row < tile.rows.size; ++row) {
      const float norm = tile.rows.norms[row];
      scales[row] = estimator_.scales_by_row() ? estimator_.row_term(norm) : 1.0F;
      biases[row] = estimator_.scales_by_row() ? 0.0F : estimator_.row_term(norm);
    }
    best_kernels().pack(format_, tile.rows, tile.packed);
    alignas(kCacheLine) std::array<float, kMostTileRows * kMostPanelQueries> estimates;
    alignas(kCacheLine) std::array<float, kMostPanelQueries> unused;
    for (std::size_t panel = 0; panel < panels_.size(); ++panel) {
      const Range vectors = panels_[panel];
      best_kernels().estimate({.tile = tile.packed,
                               .row_scales = scales.data(),
                               .row_biases = biases.data(),
                               .rows = tile.rows.size,
                               .panel = panel_at(panel),
                               .query_terms = query_terms() + vectors.first,
                               .next_panel = panel_at((panel + 1) % panels_.size()),
                               .depth = depth_,
                               .estimates = estimates.data(),
                               .best = unused.data()});
      float* best = tile.best + vectors.first;
      for (std::size_t row = 0; row < tile.rows.size; ++row) {
        if (!estimator_.covers_row(tile.rows.norms[row])) {
          std::fill_n(&estimates[row * panels_.step], panels_.step, kInfinity);
        }
        for (std::size_t slot = 0; slot < panels_.step; ++slot) {
          best[slot] = std::max(best[slot], estimates[row * panels_.step + slot]);
        }
        if (tile.endings[row] != compute::kNoRow) {
          end_document(tile.endings[row], vectors, tile.best);
        }
      }
    }
    tile.rows.size = 0;
  }

  /// Sums in the order of direct_maxsim, so that rounding cannot put a bound below its merit.
  void end_document(std::size_t document, Range vectors, float* best) const {
    for (std::size_t vector = vectors.first; vector < vectors.last; ++vector) {
      const float norm = norm_of(vector);
      const float estimate = std::exchange(best[vector], -kInfinity);
      bound_at(query_of_[vector], document) +=
          estimator_.covers_query(norm) ? estimator_.most_merit(estimate, norm) : kInfinity;
    }
  }

  const MaxSimArgs& args_;
  compute::Context context_;
  const compute::RowFormat& format_;
  ProductShape shape_;
  compute::Estimator estimator_;
  std::size_t depth_;
  std::size_t tile_rows_;
  Split panels_;
  std::size_t padded_count_;
  compute::Buffer packed_;  ///< The panels, and then each vector's term.
  std::vector<std::uint32_t> query_of_;
};

}  // namespace

void maxsim(const MaxSimArgs& args, compute::Context context) {
  const compute::Workspace::Scope scope(context.workspace);
  if (args.candidates.buffer) {
    score_candidates(args, context.cancellation);
  } else {
    MaxSimBounds(args, context).run();
  }
}

}  // namespace nearfield::cpu
