#include "index/hnsw/calibration.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "compute/sketch_walk.h"
#include "index/arrays/queries.h"
#include "index/hnsw/graph.h"

namespace nearfield::index {
namespace {

using compute::Buffer;
using compute::RecallCurve;

constexpr std::uint32_t kLeastCalibratedRows = 2048;

/// One row in kRowsPerSample is sampled, within these limits.
constexpr std::size_t kRowsPerSample = 160;
constexpr std::size_t kLeastSamples = 32;
constexpr std::size_t kMostSamples = 1024;
/// Each hidden row costs a GPU a few small copies.
constexpr std::size_t kMostHidden = 2048;

/// A scan finds this many rows for a sample: the greatest k, and room for the sample's copies.
constexpr std::size_t kScanWidth = 192;
constexpr std::size_t kSamplesPerScan = 256;

/// Copying a graph of up to this size is quicker than saving and restoring some of its lists.
constexpr std::size_t kMostCopiedBytes = std::size_t{4} << 20;

/// A stored row that serves as a query.
struct Sampled {
  std::uint32_t row;
  std::vector<std::uint32_t> hidden;  ///< The row and its copies, ascending.
  /// For each k, the merit of the k-th true neighbour. A result that ties with it counts as found.
  std::array<float, RecallCurve::kKs.size()> bars{};
  /// For each k, the share of the true neighbours that the widest walk so far has missed.
  std::array<double, RecallCurve::kKs.size()> misses{1, 1};
};

/// The work of building a graph, as a number of rows that are linked with the default settings.
std::size_t build_effort(std::size_t rows, const Hnsw& settings) {
  return rows * settings.ef_construction / Hnsw{}.ef_construction;
}

/// Golden-ratio steps spread the samples evenly over the rows, and so does any prefix of them.
std::vector<std::uint32_t> scattered_rows(std::uint32_t row_count, std::size_t count) {
  constexpr std::uint32_t kGolden = 0x9E37'79B9;
  std::vector<std::uint32_t> rows;
  for (std::uint32_t i = 1; i <= count; ++i) {
    rows.push_back(static_cast<std::uint32_t>(std::uint64_t{i * kGolden} * row_count >> 32));
  }
  return rows;
}

class Calibrator {
 public:
  Calibrator(runtime::Call& call, const compute::RowTable& table, compute::Graph graph,
             const Hnsw& settings, const CalibrationOptions& options)
      : call_(call),
        table_(table),
        graph_(std::move(graph)),
        settings_(settings),
        options_(options),
        held_out_(options.held_out.begin(), options.held_out.end()),
        linked_(mask_of_linked_rows()) {
    std::ranges::sort(held_out_);
  }

  [[nodiscard]] RecallCurve run() && {
    if (held_out_.empty()) {
      take_samples(scattered_rows(graph_.shape.rows, sample_count(graph_.shape.rows, settings_)));
    } else {
      take_samples(options_.held_out);
    }
    if (!hidden_.empty() && (options_.is_shared || graph_.shape.bytes() <= kMostCopiedBytes)) {
      const Buffer copy = allocate_graph(call_.device(), graph_.shape).memory;
      call_.queue().copy(copy, graph_.memory);
      graph_.memory = copy;
      return measure();
    }
    const std::size_t bytes = base_list(0).size();
    const Buffer saved = call_.scratch(hidden_.size() * bytes);
    for (std::size_t i = 0; i < hidden_.size(); ++i) {
      call_.queue().copy(saved.from(i * bytes), base_list(hidden_[i]));
    }
    const RecallCurve curve = measure();
    for (std::size_t i = 0; i < hidden_.size(); ++i) {
      call_.queue().copy(base_list(hidden_[i]), saved.slice(i * bytes, bytes));
    }
    call_.finish();
    return curve;
  }

 private:
  /// Every walk finds the unlinked rows, so they must not count. Empty if there are none.
  [[nodiscard]] Buffer mask_of_linked_rows() {
    const std::uint32_t linked = graph_.shape.rows;
    if (linked == table_.rows()) {
      return {};
    }
    std::vector<std::uint32_t> words(ceil_div(table_.rows(), 32));
    std::fill_n(words.begin(), linked / 32, ~0U);
    words[linked / 32] = (1U << (linked % 32)) - 1;
    return call_.upload(std::span(words));
  }

  [[nodiscard]] bool is_held_out(std::uint32_t row) const {
    return std::ranges::binary_search(held_out_, row);
  }

  [[nodiscard]] Buffer base_list(std::uint32_t row) const {
    const std::size_t bytes = std::size_t{2} * graph_.shape.m * sizeof(std::uint32_t);
    return graph_.base().slice(row * bytes, bytes);
  }

  /// A scan, in the call's current step, for these stored rows.
  [[nodiscard]] compute::ScanArgs scan_for(std::span<const std::uint32_t> rows, std::size_t width) {
    const std::size_t count = rows.size();
    const auto column = compute::Matrix::dense(call_.upload(rows), DType::kU32, count, 1);
    return {
        .table = &table_,
        .queries = targets_for(call_, table_, encode_own_rows(call_, table_, column)),
        .mask = linked_,
        .results = {call_.scratch<std::int64_t>(count * width), call_.scratch<float>(count * width),
                    call_.scratch<std::int64_t>(count), call_.scratch<std::int32_t>(count), width}};
  }

  [[nodiscard]] std::vector<float> read_merits(const compute::Results& results) {
    std::vector<float> merits = call_.read_back<float>(results.scores);
    for (float& merit : merits) {
      merit = compute::flip_if(compute::is_distance(table_.format().metric), merit);
    }
    return merits;
  }

  /// Finds the true neighbours of these rows, or of the first ones if they have many copies.
  void take_samples(std::span<const std::uint32_t> left) {
    // Many hidden rows would make the graph worse than it is.
    const std::size_t most_hidden = std::min<std::size_t>(kMostHidden, graph_.shape.rows / 32);
    while (!left.empty() && hidden_.size() < most_hidden) {
      const std::span rows = left.first(std::min(left.size(), kSamplesPerScan));
      left = left.subspan(rows.size());
      const runtime::Call::Step step(call_);
      const compute::ScanArgs scan = scan_for(rows, kScanWidth);
      call_.queue().scan(scan, call_.context());
      const std::vector found = call_.read_back<std::int64_t>(scan.results.rows);
      const std::vector merits = read_merits(scan.results);
      for (std::size_t i = 0; i < rows.size() && hidden_.size() < most_hidden; ++i) {
        add_sample(rows[i], std::span(found).subspan(i * kScanWidth, kScanWidth),
                   std::span(merits).subspan(i * kScanWidth, kScanWidth));
      }
    }
  }

  /// Takes a row as a sample, given its best rows, unless it cannot be hidden.
  void add_sample(std::uint32_t row, std::span<const std::int64_t> found,
                  std::span<const float> merits) {
    // Under the dot metric, a row need not be among its own best.
    const auto own = static_cast<std::size_t>(std::ranges::find(found, row) - found.begin());
    Sampled sample{.row = row, .hidden = {row}};
    std::vector<float> others;
    for (std::size_t rank = 0; rank < found.size() && found[rank] >= 0; ++rank) {
      const auto other = static_cast<std::uint32_t>(found[rank]);
      if (other == row || is_held_out(other)) {
        continue;
      }
      if (own < found.size() && merits[rank] == merits[own]) {
        sample.hidden.push_back(other);
      } else {
        others.push_back(merits[rank]);
      }
    }
    std::ranges::sort(sample.hidden);
    const bool has_too_many_copies =
        others.size() < RecallCurve::kKs.back() || merits.front() == merits.back();
    if (has_too_many_copies || std::ranges::binary_search(sample.hidden, graph_.entries[0])) {
      return;
    }
    std::ranges::transform(RecallCurve::kKs, sample.bars.begin(),
                           [&](std::uint32_t k) { return others[k - 1]; });
    std::ranges::copy_if(sample.hidden, std::back_inserter(hidden_),
                         [&](std::uint32_t hidden) { return !is_held_out(hidden); });
    samples_.push_back(std::move(sample));
  }

  /// Empties the hidden rows' lists, and walks with each ef that could beat a scan.
  [[nodiscard]] RecallCurve measure() {
    for (const std::uint32_t row : hidden_) {
      call_.queue().fill(base_list(row), 0xFF);
    }
    const std::size_t widest = std::min<std::size_t>(call_.device().speeds().widest_walk,
                                                     graph_.shape.rows / graph_.shape.m / 2);
    RecallCurve curve{.rows = graph_.shape.rows};
    std::array<float, RecallCurve::kKs.size()> least{1, 1};
    for (std::size_t point = 0; point < RecallCurve::kEfs.size(); ++point) {
      const std::uint32_t ef = RecallCurve::kEfs[point];
      if (!samples_.empty() && ef <= widest) {
        const std::size_t columns = ef < RecallCurve::kKs.back() ? 1 : 2;
        // A walk by sketch widens a beam that is not well above its k, which would flatter k = 10.
        const bool is_apart = columns == 2 && table_.has_sketch() &&
                              compute::SketchWalk::width(ef, RecallCurve::kKs.back()) > ef;
        if (is_apart) {
          update_misses(ef, 0, 1);
        }
        update_misses(ef, is_apart ? 1 : 0, columns);
        for (std::size_t column = 0; column < columns; ++column) {
          least[column] = std::min(least[column], cautious_miss(column));
        }
      }
      for (std::size_t column = 0; column < least.size(); ++column) {
        curve.misses[column][point] = least[column];
      }
    }
    call_.finish();
    return curve;
  }

  /// The share that the samples miss, raised if too few were walked to be sure of it within 0.01.
  [[nodiscard]] float cautious_miss(std::size_t column) const {
    constexpr double kTolerance = 0.01;
    const auto count = static_cast<double>(samples_.size());
    double mean = 0;
    for (const Sampled& sample : samples_) {
      mean += sample.misses[column] / count;
    }
    double squares = 0;
    for (const Sampled& sample : samples_) {
      squares += (sample.misses[column] - mean) * (sample.misses[column] - mean);
    }
    // The samples may include none of the rare queries that miss much, so one is assumed.
    const double standard_error = std::sqrt(squares / walked_share_ + 0.25) / count;
    // A hidden row leaves a hole in the graph, since edges were pruned in its favour. Unseen
    // queries miss only 0.6 to 0.95 times as many of their ten nearest rows, and as many of a
    // hundred.
    constexpr double kHoleCorrection = 0.85;
    mean *= column == 0 && held_out_.empty() ? kHoleCorrection : 1;
    const double resolution = 0.5 / (count * RecallCurve::kKs[column]);
    return static_cast<float>(std::max({mean, mean + 2 * standard_error - kTolerance, resolution}));
  }

  /// Walks for the samples that still miss some neighbours. If those are too many for so wide a
  /// walk, it takes the first of them, and assumes that the others improve by the same factor.
  void update_misses(std::uint32_t ef, std::size_t first_column, std::size_t columns) {
    constexpr std::size_t kLeastWalks = 8;
    std::vector<Sampled*> missing;
    for (Sampled& sample : samples_) {
      if (sample.misses[first_column] > 0 || sample.misses[columns - 1] > 0) {
        missing.push_back(&sample);
      }
    }
    if (missing.empty()) {
      return;
    }
    const std::size_t affordable =
        ef <= RecallCurve::kKs.back()
            ? missing.size()
            : std::max(build_effort(graph_.shape.rows, settings_) / 2 / ef, kLeastWalks);
    const std::span walked = std::span(missing).first(std::min(missing.size(), affordable));
    walked_share_ = static_cast<double>(walked.size()) / static_cast<double>(missing.size());
    const std::size_t width = RecallCurve::kKs[columns - 1];
    const std::vector<float> merits = walk(walked, ef, width);
    for (std::size_t column = first_column; column < columns; ++column) {
      const std::size_t k = RecallCurve::kKs[column];
      double before = 0;
      double after = 0;
      for (std::size_t i = 0; i < walked.size(); ++i) {
        const auto missed =
            std::ranges::count_if(std::span(merits).subspan(i * width, k),
                                  [&](float merit) { return merit < walked[i]->bars[column]; });
        before += walked[i]->misses[column];
        after += walked[i]->misses[column] = static_cast<double>(missed) / static_cast<double>(k);
      }
      for (Sampled* sample : std::span(missing).subspan(walked.size())) {
        sample->misses[column] *= after < before ? after / before : 1;
      }
    }
  }

  /// Returns the merits of `width` results for each of the samples.
  [[nodiscard]] std::vector<float> walk(std::span<Sampled* const> samples, std::uint32_t ef,
                                        std::size_t width) {
    call_.cancellation().check();
    std::vector<std::uint32_t> rows;
    std::vector<std::uint32_t> hidden;
    std::vector<std::uint64_t> offsets{0};
    std::size_t longest = 0;
    for (const Sampled* sample : samples) {
      rows.push_back(sample->row);
      std::ranges::copy(sample->hidden, std::back_inserter(hidden));
      offsets.push_back(hidden.size());
      longest = std::max(longest, sample->hidden.size());
    }
    const runtime::Call::Step step(call_);
    compute::ScanArgs scan = scan_for(rows, width);
    scan.exclude = {call_.upload(std::span(offsets)), call_.upload(std::span(hidden)), longest};
    call_.queue().walk({.scan = scan, .graph = &graph_, .ef = ef, .budget = table_.rows()},
                       call_.context());
    return read_merits(scan.results);
  }

  runtime::Call& call_;
  const compute::RowTable& table_;
  compute::Graph graph_;
  const Hnsw& settings_;
  const CalibrationOptions& options_;
  std::vector<std::uint32_t> held_out_;  ///< Ascending.
  Buffer linked_;
  std::vector<Sampled> samples_;
  std::vector<std::uint32_t> hidden_;  ///< The linked rows that any sample hides.
  double walked_share_ = 1;  ///< Of the samples that still missed some rows before the last walks.
};

}  // namespace

// As a graph grows, its calibrations together cost four times as much as the last one.
bool is_calibration_due(const compute::Graph& graph) {
  const std::uint32_t rows = graph.shape.rows;
  return rows >= kLeastCalibratedRows && rows - graph.curve.rows > graph.curve.rows / 3;
}

std::size_t sample_count(std::size_t rows, const Hnsw& settings) {
  return std::clamp(std::min(rows, build_effort(rows, settings)) / kRowsPerSample, kLeastSamples,
                    kMostSamples);
}

RecallCurve calibrate(runtime::Call& call, const compute::RowTable& table,
                      const compute::Graph& graph, const Hnsw& settings,
                      const CalibrationOptions& options) {
  const runtime::Call::Step step(call);
  return Calibrator(call, table, graph, settings, options).run();
}

std::size_t calibration_scratch(std::size_t rows, std::size_t dim) {
  if (rows < kLeastCalibratedRows) {
    return 0;
  }
  // A GPU's scan lists up to this many candidates for a query. A query is held in three forms.
  constexpr std::size_t kMostListed = 10'000;
  const std::size_t samples = sample_count(rows, {});
  const std::size_t bytes =
      std::min(samples, kSamplesPerScan) * std::min(rows, kMostListed) * sizeof(compute::Key) +
      samples * (3 * dim * sizeof(float) + kScanWidth * 2 * sizeof(compute::Key));
  return 3 * bytes;  // While the workspace doubles, it holds its old memory too.
}

}  // namespace nearfield::index
