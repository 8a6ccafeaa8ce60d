// The queries are packed into panels once. A task packs one tile of rows, which stays in its core's
// cache, and multiplies it by one panel after another. Only when a query's best estimate in the
// tile reaches its cut are its other estimates looked at.
//
// With a sketch, the same tiles go through the Sifter's integer GEMM instead, for as long as that
// pays.
#include "backends/cpu/prefiltered_scan.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "backends/cpu/kernels.h"
#include "backends/cpu/row_batch.h"
#include "backends/cpu/sifter.h"
#include "backends/cpu/tasks.h"
#include "compute/estimate.h"

namespace nearfield::cpu {
namespace {

using compute::Buffer;

constexpr std::size_t kMostPassQueries = 1024;
constexpr std::size_t kMostPanelBytes = std::size_t{16} << 20;
constexpr std::size_t kTasksPerThread = 8;

/// The cut is brought up to date after this many survivors, then after twice as many, and so on.
constexpr std::size_t kFirstSurvivors = 16;

/// Where most rows survive, as with duplicates or data far from the origin, the GEMM is wasted.
/// Such a panel is scored directly, except for one tile in this many, which tries the prefilter
/// again.
constexpr std::size_t kTilesPerProbe = 16;

std::size_t terms_of(const compute::RowFormat& format) {
  return format.is_coded() ? format.code_view().width : format.dim;
}

/// The integer GEMM's costs, relative to the GEMM of floats. That one is as quick as the fine
/// precision would be, and takes its place. A survivor's overhead weighs more on short rows.
Ledger::Costs sifting_costs(const compute::RowFormat& format) {
  const double overhead = 1000.0 / format.dim;
  return {.coarse = 0.55, .fine = 1, .refining = 2 + overhead, .scoring = 3 + overhead};
}

/// The rows that a task multiplies.
struct Tile {
  RowBatch rows;
  std::array<float, kMostTileRows> scales;
  std::array<float, kMostTileRows> biases;
  float* packed;
};

class PrefilteredScan {
 public:
  PrefilteredScan(Scanner& scanner, compute::Context context)
      : scanner_(scanner),
        context_(context),
        format_(scanner.table().format()),
        shape_(scanner.kernels().shape),
        estimator_(format_.is_coded() ? compute::Estimator::for_codes(format_.metric)
                                      : compute::Estimator(format_.metric, format_.dim, 0.0F)),
        depth_(round_up(terms_of(format_), shape_.depth_step)),
        panels_{.count = scanner.query_count(), .step = shape_.panel_queries},
        packed_queries_(context.workspace.take<float>(panels_.size() * panels_.step * depth_)),
        query_terms_(context.workspace.take<float>(panels_.size() * panels_.step)) {}

  void run() {
    const std::size_t rows = scanner_.table().rows();
    const std::size_t tile_rows = choose_tile_rows();
    const Buffer start_memory = context_.workspace.take<std::uint32_t>(rows / tile_rows + 2);
    auto* starts = start_memory.address<std::uint32_t>();
    const std::size_t tiles = split_passing(scanner_.mask(), rows, tile_rows, starts);
    if (tiles == 0) {
      return;
    }
    pack_queries();

    // With few tiles, threads share each one's panels.
    const std::size_t shares = ceil_div(thread_count() * kTasksPerThread, tiles);
    const Tasks tasks(Split::evenly(panels_.size(), ceil_div(panels_.size(), shares)),
                      Split{.count = tiles});
    const std::size_t tile_bytes =
        std::max(round_up(tile_rows * depth_ * sizeof(float), kCacheLine),
                 Sifter::may_pay(scanner_) ? SketchTile::bytes_for(tile_rows, format_.dim) : 0);
    const Buffer packed_rows = context_.workspace.take(tasks.workers() * tile_bytes);
    if (Sifter::may_pay(scanner_)) {
      sifter_.emplace(scanner_, sifting_costs(format_), tasks.workers(), context_);
    }
    tasks.run(context_.cancellation, [&](Range panels, Range piece, std::size_t worker) {
      RowBatch passing;
      Range span{.first = starts[piece.first], .last = starts[piece.last]};
      append_rows(scanner_.table(), scanner_.mask(), span, kMostTileRows, passing);
      std::byte* packed = packed_rows.address() + worker * tile_bytes;
      if (sifter_ && sifter_->covers(passing)) {
        panels = sift(panels, passing, packed, sifter_->ledger(worker));
      }
      if (panels.size() > 0) {
        multiply(panels, passing, packed, piece.first % kTilesPerProbe == 0);
      }
    });
  }

 private:
  [[nodiscard]] Range queries_of(Range panels) const {
    return {.first = panels_[panels.first].first, .last = panels_[panels.last - 1].last};
  }

  /// Considers the rows by their sketches, for as many panels as that pays. Returns the rest.
  Range sift(Range panels, const RowBatch& rows, std::byte* packed, Ledger& ledger) {
    SketchTile tile;
    tile.nibbles = reinterpret_cast<std::uint8_t*>(packed);
    tile.rows = 0;
    for (; panels.first < panels.last; ++panels.first) {
      if (ledger.precision() != compute::Precision::kCoarse) {
        ledger.record(ledger.precision(), {.pairs = queries_of(panels).size() * rows.size});
        break;
      }
      if (tile.rows == 0) {
        sifter_->pack(rows, tile);
      }
      sifter_->consider(panels_[panels.first], rows, tile, ledger);
    }
    return panels;
  }

  /// Considers the rows by the GEMM of floats. With `probes`, also for panels that wasted it.
  void multiply(Range panels, const RowBatch& rows, std::byte* packed, bool probes) {
    Tile tile;
    tile.packed = reinterpret_cast<float*>(packed);
    load_tile(rows, panels, tile);
    for (std::size_t panel = panels.first; panel < panels.last; ++panel) {
      if (probes || !is_wasted_[panel].load(std::memory_order_relaxed)) {
        prefilter(panel, tile);
      } else {
        consider_all(panels_[panel], tile.rows);
      }
    }
  }

  [[nodiscard]] std::size_t choose_tile_rows() const {
    const std::size_t fitting = shape_.tile_bytes / (depth_ * sizeof(float));
    const std::size_t wanted = std::min<std::size_t>(fitting, scanner_.table().rows());
    return std::min(round_up(std::max<std::size_t>(wanted, 1), shape_.group_rows), kMostTileRows);
  }

  [[nodiscard]] float* packed_panel(std::size_t panel) const {
    return packed_queries_.address<float>() + panel * panels_.step * depth_;
  }

  void pack_queries() {
    const Tasks tasks({.queries = panels_.size(), .pair_cost = panels_.step * depth_ * 16});
    tasks.run(context_.cancellation, [&](Range panels, Range /*items*/, std::size_t /*worker*/) {
      for (std::size_t panel = panels.first; panel < panels.last; ++panel) {
        pack_panel(panel);
      }
    });
  }

  /// Scales the queries to unit length. Those that get no estimates are left zero.
  void pack_panel(std::size_t panel) {
    const Range queries = panels_[panel];
    float* packed = packed_panel(panel);
    float* terms = query_terms_.address<float>() + queries.first;
    std::fill_n(packed, panels_.step * depth_, 0.0F);
    std::fill_n(terms, panels_.step, 0.0F);
    for (std::size_t slot = 0; slot < queries.size(); ++slot) {
      const std::size_t query = queries.first + slot;
      if (format_.is_coded()) {
        const float* target = scanner_.vector(query);
        const auto* values = reinterpret_cast<const std::int8_t*>(target + compute::kTermWords);
        terms[slot] = target[0];
        for (std::size_t i = 0; i < depth_; ++i) {
          packed[i * panels_.step + slot] = values[i];
        }
        continue;
      }
      const float norm = scanner_.norm(query);
      if (!scanner_.is_searched(query) || !estimator_.covers_query(norm) || norm == 0) {
        continue;
      }
      terms[slot] = estimator_.query_term(norm);
      const float* vector = scanner_.vector(query);
      const float factor = 1.0F / norm;
      for (std::size_t i = 0; i < format_.dim; ++i) {
        packed[i * panels_.step + slot] = vector[i] * factor;
      }
    }
  }

  /// Rows that cannot be estimated are left out, and scored directly for the queries of `panels`.
  void load_tile(const RowBatch& passing, Range panels, Tile& tile) {
    RowBatch uncovered;
    for (std::size_t row = 0; row < passing.size; ++row) {
      RowBatch& batch = estimator_.covers_row(passing.norms[row]) ? tile.rows : uncovered;
      batch.set(batch.size++, passing, row);
    }
    if (uncovered.size != 0) {
      consider_all(queries_of(panels), uncovered);
    }
    for (std::size_t row = 0; row < tile.rows.size; ++row) {
      if (format_.is_coded()) {
        tile.scales[row] = tile.rows.scales[row];
        tile.biases[row] = estimator_.code_term(tile.rows.norms[row]);
        continue;
      }
      const float term = estimator_.row_term(tile.rows.norms[row]);
      tile.scales[row] = estimator_.scales_by_row() ? term : 1.0F;
      tile.biases[row] = estimator_.scales_by_row() ? 0.0F : term;
    }
    scanner_.kernels().pack(format_, tile.rows, tile.packed);
  }

  void prefilter(std::size_t panel, const Tile& tile) {
    const Range queries = panels_[panel];
    alignas(kCacheLine) std::array<float, kMostTileRows * kMostPanelQueries> estimates;
    alignas(kCacheLine) std::array<float, kMostPanelQueries> best;
    scanner_.kernels().estimate({.tile = tile.packed,
                                 .row_scales = tile.scales.data(),
                                 .row_biases = tile.biases.data(),
                                 .rows = tile.rows.size,
                                 .panel = packed_panel(panel),
                                 .query_terms = query_terms_.address<float>() + queries.first,
                                 .next_panel = packed_panel((panel + 1) % panels_.size()),
                                 .depth = depth_,
                                 .estimates = estimates.data(),
                                 .best = best.data()});
    std::size_t survivors = 0;
    for (std::size_t slot = 0; slot < queries.size(); ++slot) {
      const std::size_t query = queries.first + slot;
      if (scanner_.is_searched(query) && best[slot] >= cut_of(query)) {
        survivors += consider_survivors(query, tile.rows, &estimates[slot]);
      }
    }
    const bool wasted = survivors > queries.size() * tile.rows.size * 3 / 4;
    if (wasted != is_wasted_[panel].load(std::memory_order_relaxed)) {
      is_wasted_[panel].store(wasted, std::memory_order_relaxed);
    }
  }

  void consider_all(Range queries, const RowBatch& rows) {
    for (std::size_t query = queries.first; query < queries.last; ++query) {
      if (scanner_.is_searched(query)) {
        scanner_.consider(query, rows);
      }
    }
  }

  /// `estimates` has one for each row, a panel's width apart. Returns how many survived.
  std::size_t consider_survivors(std::size_t query, const RowBatch& rows, const float* estimates) {
    RowBatch survivors;
    const std::size_t count = rows.size;
    const std::size_t pitch = panels_.step;
    std::size_t total = 0;
    for (std::size_t row = 0, most = kFirstSurvivors; row < count; most *= 2) {
      const float cut = cut_of(query);
      std::size_t size = 0;
      for (; row < count && size < most; ++row) {
        if (estimates[row * pitch] >= cut) {
          survivors.set(size++, rows, row);
        }
      }
      survivors.size = size;
      scanner_.consider(query, survivors);
      total += size;
    }
    return total;
  }

  /// A row whose estimate is below this is not among the query's results.
  [[nodiscard]] float cut_of(std::size_t query) const {
    const float norm = scanner_.norm(query);
    return estimator_.covers_query(norm)
               ? estimator_.cut_for_merit(scanner_.least_merit(query), norm)
               : -compute::kInfinity;
  }

  Scanner& scanner_;
  compute::Context context_;
  const compute::RowFormat& format_;
  const ProductShape& shape_;
  compute::Estimator estimator_;
  std::size_t depth_;
  Split panels_;
  Buffer packed_queries_;
  Buffer query_terms_;
  std::optional<Sifter> sifter_;
  std::array<std::atomic<bool>, kMostPassQueries> is_wasted_{};  ///< By panel.
};

}  // namespace

std::size_t most_prefiltered_queries(const compute::RowFormat& format) {
  return std::min(kMostPassQueries, kMostPanelBytes / (terms_of(format) * sizeof(float)));
}

bool prefilter_pays(const Scanner& scanner) {
  // A panel costs the same however few queries it has, and some multiple of k rows survive. For bit
  // codes, popcount is quicker than any GEMM of floats.
  return scanner.table().format().storage != Storage::kBit && scanner.query_count() >= 8 &&
         scanner.table().rows() >= 16 * scanner.k();
}

void scan_prefiltered(Scanner& scanner, compute::Context context) {
  PrefilteredScan(scanner, context).run();
}

}  // namespace nearfield::cpu
