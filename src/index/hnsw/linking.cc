// New rows are inserted as HNSW inserts them, but in batches: every row of a batch walks the graph
// as it was before the batch, and then all are linked at once. The rows of a batch do not see each
// other, so they come in a random order, and a batch is a small share of them.
#include "index/hnsw/linking.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <span>
#include <vector>

#include "base/errors.h"
#include "index/hnsw/calibration.h"
#include "index/hnsw/graph.h"
#include "index/hnsw/repair.h"

namespace nearfield::index {
namespace {

using compute::Buffer;
using compute::kMostLayers;

/// The new rows are inserted in at least this many batches, unless those would be very small.
constexpr std::size_t kLeastBatches = 32;
constexpr std::size_t kSmallBatch = 256;
constexpr std::size_t kMostCandidateBytes = std::size_t{256} << 20;

/// The finaliser of Steele, Lea and Flood's SplitMix64.
std::uint64_t scramble(std::uint64_t value) {
  value = (value + 1) * 0x9E37'79B9'7F4A'7C15;
  value = (value ^ (value >> 30)) * 0xBF58'476D'1CE4'E5B9;
  value = (value ^ (value >> 27)) * 0x94D0'49BB'1331'11EB;
  return value ^ (value >> 31);
}

/// Draws a row's top layer. One row in m of each layer is also in the layer above.
std::uint32_t draw_level(std::uint32_t row, const Hnsw& settings) {
  std::uint32_t level = 0;
  const std::uint64_t drawn = scramble(scramble(settings.seed) + row);
  for (std::uint64_t bar = ~std::uint64_t{0} / settings.m; drawn < bar && level + 1 < kMostLayers;
       bar /= settings.m) {
    ++level;
  }
  return level;
}

/// The beam width with which new rows look for neighbours, and how many rows do so at once.
struct Effort {
  /// The last third of ef_construction adds half to the time of a build, and a twentieth to the
  /// speed of searches at equal recall. That pays only on a GPU, so the CPU leaves it out.
  Effort(std::size_t rows, const Hnsw& settings, bool on_gpu)
      : beam(static_cast<std::uint32_t>(
            std::max(ceil_div((on_gpu ? 3 : 2) * settings.ef_construction, 3), settings.m))),
        candidates(std::min(beam, compute::kMostCandidates)),
        largest_batch(std::clamp(rows / kLeastBatches, kSmallBatch,
                                 kMostCandidateBytes / candidates / sizeof(compute::Key))) {}

  std::uint32_t beam;
  std::uint32_t candidates;
  std::size_t largest_batch;
};

/// Picks evenly spaced rows, a few for each new one, whose paths are to be checked. New rows can
/// hide old ones: walks towards a small cluster end in a large one that has grown beside it.
std::vector<std::uint32_t> rows_to_check(std::uint32_t rows, std::size_t new_rows) {
  constexpr std::size_t kLeastStep = 4;
  constexpr std::size_t kChecksPerRow = 8;
  const std::size_t step =
      std::max(kLeastStep, rows / (kChecksPerRow * std::max<std::size_t>(new_rows, 1)));
  std::vector<std::uint32_t> checked;
  for (std::size_t row = scramble(rows) % step; row < rows; row += step) {
    checked.push_back(static_cast<std::uint32_t>(row));
  }
  return checked;
}

/// The `ascending` rows that are not among the `others`.
std::vector<std::uint32_t> without(std::span<const std::uint32_t> ascending,
                                   std::vector<std::uint32_t> others) {
  std::ranges::sort(others);
  std::vector<std::uint32_t> rows;
  std::ranges::set_difference(ascending, others, std::back_inserter(rows));
  return rows;
}

/// The rows that are to be linked, with their levels drawn.
struct NewRows {
  NewRows(const compute::GraphShape& old, std::span<const LooseRow> loose, std::uint32_t rows,
          const Hnsw& settings) {
    std::uint64_t lists = old.upper_lists;
    starts.reserve(std::size_t{rows} - old.rows + 1);
    starts.push_back(old.upper_lists);
    by_level[0].reserve(rows - old.rows + loose.size());
    for (const auto [row, level] : loose) {
      by_level[level].push_back(row);
    }
    for (std::uint32_t row = old.rows; row < rows; ++row) {
      const std::uint32_t level = draw_level(row, settings);
      by_level[level].push_back(row);
      lists += level;
      starts.push_back(static_cast<std::uint32_t>(lists));
    }
    if (lists != starts.back()) {
      refuse(rows, " rows are too many for a graph with m = ", settings.m);
    }
    // Fisher and Yates's shuffle. As a loop of its own, its cache misses overlap.
    const std::uint64_t seed = scramble(~settings.seed);
    for (std::vector<std::uint32_t>& peers : by_level) {
      for (std::size_t i = 0; i < peers.size(); ++i) {
        std::swap(peers[i], peers[scramble(seed + peers[i]) % (i + 1)]);
      }
    }
  }

  std::vector<std::uint32_t> starts;  ///< Where each row's upper lists start, and then the end.
  std::array<std::vector<std::uint32_t>, kMostLayers> by_level;  ///< Each shuffled.
};

class Linker {
 public:
  Linker(runtime::Call& call, const compute::RowTable& table, const compute::Graph& old,
         std::span<const LooseRow> loose, const Hnsw& settings, const Progress& progress)
      : call_(call),
        table_(table),
        settings_(settings),
        progress_(progress),
        new_rows_(old.shape, loose, table.rows(), settings),
        total_(table.rows() - old.shape.rows + loose.size()),
        effort_(total_, settings, call.on_gpu()),
        graph_(extended(old)) {}

  /// High levels go first, so that the layers above a row are complete and can guide it.
  [[nodiscard]] compute::Graph run() && {
    const std::vector<std::uint32_t> held_out = hold_out_sample();
    for (std::uint32_t level = kMostLayers; level-- > 0;) {
      insert_all(new_rows_.by_level[level], level);
    }
    repair_paths(call_, table_, graph_, without(rows_to_check(table_.rows(), total_), held_out));
    repair_reach(call_, table_, graph_, held_out);
    if (!held_out.empty()) {
      graph_.curve = calibrate(call_, table_, graph_, settings_, {.held_out = held_out});
      insert_all(held_out, 0);
      repair_reach(call_, table_, graph_);
    }
    return std::move(graph_);
  }

 private:
  /// Takes calibration's sample from the new rows, if those stand for the whole graph, and are so
  /// many that a second repair costs little.
  [[nodiscard]] std::vector<std::uint32_t> hold_out_sample() {
    constexpr std::size_t kLeastRows = 16'384;
    if (total_ < kLeastRows || total_ < table_.rows() - table_.rows() / 16) {
      return {};
    }
    std::vector<std::uint32_t>& lowest = new_rows_.by_level[0];
    const std::span sample = std::span(lowest).last(sample_count(table_.rows(), settings_));
    std::vector<std::uint32_t> held_out(sample.begin(), sample.end());
    lowest.resize(lowest.size() - held_out.size());
    return held_out;
  }

  /// Copies the old graph, with empty neighbour lists for the new rows.
  [[nodiscard]] compute::Graph extended(const compute::Graph& old) {
    compute::Graph graph =
        allocate_graph(call_.device(), {.rows = table_.rows(),
                                        .m = static_cast<std::uint32_t>(settings_.m),
                                        .upper_lists = new_rows_.starts.back()});
    graph.layers = old.layers;
    graph.entries = old.entries;
    graph.curve = old.curve;
    if (old.memory) {
      call_.queue().copy(graph.base(), old.base());
      call_.queue().copy(graph.upper(), old.upper());
      call_.queue().copy(graph.starts(), old.starts());
    }
    call_.queue().fill(graph.base().from(old.shape.base_bytes()), 0xFF);
    call_.queue().fill(graph.upper().from(old.shape.upper_bytes()), 0xFF);
    const runtime::Call::Step step(call_);
    call_.queue().copy(graph.starts().from(old.shape.rows * sizeof(std::uint32_t)),
                       call_.upload(std::span(new_rows_.starts)));
    call_.finish();
    return graph;
  }

  void insert_all(std::span<const std::uint32_t> peers, std::uint32_t level) {
    if (peers.empty()) {
      return;
    }
    const runtime::Call::Step step(call_);
    const Buffer rows = call_.upload(peers);
    for (std::size_t first = 0; first < peers.size();) {
      // Batches double, since new rows may be unlike all the old ones and need each other.
      const std::size_t count = std::min({peers.size() - first, std::max<std::size_t>(done_, 1),
                                          effort_.largest_batch, modest_step(call_)});
      insert(rows.from(first * sizeof(std::uint32_t)), static_cast<std::uint32_t>(count), level);
      // A row above the top layer becomes the entry point. It can only be the first, alone in its
      // batch.
      for (; graph_.layers <= level; ++graph_.layers) {
        graph_.entries[graph_.layers] = peers[first];
      }
      first += count;
      advance(count);
    }
    call_.finish();
  }

  void insert(const Buffer& rows, std::uint32_t count, std::uint32_t level) {
    const runtime::Call::Step step(call_);
    const std::uint32_t width = effort_.candidates;
    const Buffer candidates = call_.scratch<compute::Key>(std::size_t{count} * width);
    for (std::uint32_t layer = 0; layer < std::min(level + 1, graph_.layers); ++layer) {
      call_.queue().probe({.table = &table_,
                           .graph = &graph_,
                           .layer = layer,
                           .lowest_guide = level + 1,
                           .rows = rows,
                           .count = count,
                           .ef = effort_.beam,
                           .found = candidates,
                           .width = width},
                          call_.context());
      call_.queue().link({.table = &table_,
                          .graph = &graph_,
                          .layer = layer,
                          .rows = rows,
                          .count = count,
                          .candidates = candidates,
                          .width = width},
                         call_.context());
    }
  }

  /// A GPU cannot be interrupted, so it is given no more than one large batch at a time.
  void advance(std::size_t count) {
    done_ += count;
    call_.cancellation().check();
    if (progress_ || count > 16 * kSmallBatch || count == modest_step(call_)) {
      call_.finish();
    }
    if (progress_) {
      progress_("link", done_, total_);
    }
  }

  runtime::Call& call_;
  const compute::RowTable& table_;
  const Hnsw& settings_;
  const Progress& progress_;
  NewRows new_rows_;
  std::size_t total_;
  Effort effort_;
  std::size_t done_ = 0;
  compute::Graph graph_;
};

}  // namespace

// Every search scores all the unlinked rows, and every linking copies the whole graph. The square
// root balances the two costs.
double linking_backlog(std::uint32_t linked, std::uint32_t rows) {
  return (rows - linked) / std::max(std::sqrt(linked), 0.5);
}

bool links_now(Linking linking, std::uint32_t linked, std::uint32_t rows) {
  return linking != Linking::kNever && linking_backlog(linked, rows) > 1 &&
         (linking == Linking::kIfDue || rows - linked > linked / 8);
}

compute::Graph link_rows(runtime::Call& call, const compute::RowTable& table,
                         const compute::Graph& old, std::span<const LooseRow> loose,
                         const Hnsw& settings, const Progress& progress) {
  return Linker(call, table, old, loose, settings, progress).run();
}

std::size_t linking_scratch(std::size_t rows, const Hnsw& settings) {
  const Effort effort(rows, settings, true);
  const std::size_t batch = std::min(rows, effort.largest_batch);
  // A back end keeps two copies of the reverse edges while it sorts them.
  const std::size_t each =
      effort.candidates * sizeof(compute::Key) + 2 * settings.m * sizeof(compute::Edge);
  return rows * sizeof(std::uint32_t) + batch * each;
}

}  // namespace nearfield::index
