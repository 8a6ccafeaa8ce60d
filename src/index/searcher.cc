#include "nearfield/searcher.h"

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "index/access.h"
#include "index/checks.h"
#include "index/diagnosis.h"
#include "index/dispatch.h"
#include "index/search.h"
#include "index/serving.h"
#include "runtime/calibration.h"

namespace nearfield::detail {

class SearcherState {
 public:
  SearcherState(std::shared_ptr<const CorpusState> corpus, compute::Device& device,
                const SearcherOptions& options)
      : corpus_(std::move(corpus)), lane_(device), config_(options.config) {
    lane_.queue->use_stream(options.stream);
    stream_ = device.is_cpu() && !corpus_->siting().front().is_cpu()
                  ? options.stream.value_or(Stream{})
                  : lane_.queue->stream();
  }

  [[nodiscard]] index::Request request(const MatrixView& queries, const SearchOptions& options) {
    return {.options = options,
            .queries = &queries,
            .lane = &lane_,
            .lane_stream = stream_,
            .config = config_};
  }

  /// For timing kernels on the lane, whose device must have the first piece, or `all` rows.
  [[nodiscard]] CorpusState::ArrangementPtr rows_here(bool all, Cancellation& cancellation) const {
    CorpusState::ArrangementPtr rows = corpus_->arrangement_for_use(cancellation);
    if ((all && rows->pieces.size() > 1) ||
        rows->pieces.front().snapshot->device != &lane_.device) {
      refuse("a searcher times all the rows on ", lane_.device.id(), ", but some are elsewhere");
    }
    return rows;
  }

  [[nodiscard]] const CorpusState& corpus() const noexcept { return *corpus_; }
  [[nodiscard]] runtime::Lane& lane() noexcept { return lane_; }
  [[nodiscard]] Stream stream() const noexcept { return stream_; }
  [[nodiscard]] ScanConfig& config() noexcept { return config_; }

 private:
  std::shared_ptr<const CorpusState> corpus_;
  runtime::Lane lane_;
  Stream stream_;
  ScanConfig config_;
};

}  // namespace nearfield::detail

namespace nearfield {
namespace {

/// The median time of `work`, after one run to warm up.
template <class Work>
double median_seconds(std::size_t repeats, Cancellation& cancellation, Work work) {
  work();
  std::vector<double> seconds;
  for (std::size_t run = 0; run < repeats; ++run) {
    cancellation.check();
    const Stopwatch watch;
    work();
    seconds.push_back(watch.seconds());
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

/// A scan whose queries are prepared once, so that it can be timed alone.
class Rehearsal {
 public:
  Rehearsal(const index::Piece& piece, const index::Request& request, std::size_t k,
            Cancellation& cancellation)
      : search_(piece, request, k, cancellation),
        output_(search_.call(), search_.call().device().location(), search_.query_count(), k,
                nullptr),
        scan_(search_.prepare(search_.call(), 0, search_.query_count())) {
    scan_.results = output_.part(0, search_.query_count());
  }

  [[nodiscard]] double time_scan(std::size_t repeats, const ScanConfig& config) {
    scan_.config = config;
    return time(repeats, [&](runtime::Call& call) { search_.enqueue(call, scan_); });
  }

  [[nodiscard]] double time_read(std::size_t repeats, const ScanConfig& config) {
    return time(repeats, [&](runtime::Call& call) {
      call.queue().read(*scan_.table, config, call.context());
    });
  }

 private:
  template <class Enqueue>
  [[nodiscard]] double time(std::size_t repeats, Enqueue enqueue) {
    runtime::Call& call = search_.call();
    return median_seconds(repeats, call.cancellation(), [&] {
      const runtime::Call::Step step(call);
      enqueue(call);
      call.finish();
    });
  }

  index::Search search_;
  index::NeighborsOutput output_;
  compute::ScanArgs scan_;
};

}  // namespace

Searcher Corpus::searcher(const SearcherOptions& options) const {
  index::check_config(options.config);
  return index::on_front_or_cpu(state_->siting(), [&](compute::Device& device) {
    return detail::Access::make<Searcher>(
        std::make_unique<detail::SearcherState>(state_, device, options));
  });
}

Searcher::Searcher(std::unique_ptr<detail::SearcherState> state) : state_(std::move(state)) {}
Searcher::Searcher(Searcher&&) noexcept = default;
Searcher& Searcher::operator=(Searcher&&) noexcept = default;
Searcher::~Searcher() = default;

Neighbors Searcher::search(const MatrixView& queries, std::size_t k, const SearchOptions& options) {
  return index::search(state_->corpus(), state_->request(queries, options), k);
}

Measurement Searcher::measure(const MatrixView& queries, std::size_t k,
                              const MeasureOptions& options) {
  const std::size_t repeats = options.repeats;
  if (repeats == 0 || queries.rows == 0) {
    refuse("measure needs at least one query and one repeat");
  }
  index::check_k(k, queries.rows);
  Cancellation cancellation(options.timeout, options.interrupt);
  const auto rows = state_->rows_here(true, cancellation);
  const index::Piece& piece = rows->pieces.front();
  compute::Queue& queue = *state_->lane().queue;
  SearchOptions searching;
  const index::Request request = state_->request(queries, searching);
  const Neighbors out = index::Search(piece, request, k, cancellation).run();
  searching.out = &out;
  const auto whole_search = [&] {
    static_cast<void>(index::Search(piece, request, k, cancellation).run());
    queue.finish(cancellation);
  };

  // The other figures are of the codes alone.
  const auto with_originals = [&] {
    static_cast<void>(index::search_within_call(state_->corpus(), request, k, cancellation));
    queue.finish(cancellation);
  };
  const bool has_originals = state_->corpus().originals() != nullptr;

  const detail::Snapshot& snapshot = *piece.snapshot;
  Measurement measured{.search_seconds = has_originals
                                             ? median_seconds(repeats, cancellation, with_originals)
                                             : median_seconds(repeats, cancellation, whole_search),
                       .bytes = snapshot.rows() * snapshot.format().row_bytes(),
                       .kernels = queue.profile(whole_search),
                       .launch_seconds = runtime::calibration(*snapshot.device).latency};
  searching.out = nullptr;
  Rehearsal rehearsal(piece, request, k, cancellation);
  measured.scan_seconds = rehearsal.time_scan(repeats, config());
  measured.read_seconds = rehearsal.time_read(repeats, config());
  index::diagnose(measured, {out.plan.method, snapshot.format().storage, snapshot.hnsw.has_value(),
                             snapshot.device->is_cpu()});
  return measured;
}

std::vector<Trial> Searcher::tune(std::size_t k, const TuneOptions& options) {
  constexpr std::size_t kRepeats = 9;
  index::check_k(k, 1);
  Cancellation cancellation(options.timeout, options.interrupt);
  const auto rows = state_->rows_here(false, cancellation);
  const std::vector<float> ones(state_->corpus().format().dim, 1.0F);
  const MatrixView query = MatrixView::of(ones);
  const SearchOptions searching{.exact = true};
  const index::Request request = state_->request(query, searching);
  Rehearsal rehearsal(rows->pieces.front(), request, k, cancellation);

  std::vector<Trial> trials;
  for (const ScanConfig& candidate : state_->lane().device.scan_configs()) {
    trials.push_back({.config = candidate, .seconds = rehearsal.time_scan(kRepeats, candidate)});
  }
  std::ranges::stable_sort(
      trials, [](const Trial& left, const Trial& right) { return left.seconds < right.seconds; });
  state_->config() = trials.front().config;
  return trials;
}

SearcherMemory Searcher::memory() const noexcept {
  const runtime::Lane& lane = state_->lane();
  if (lane.device.location().is_host()) {
    return {.device = 0, .host = lane.scratch.size() + lane.staging.size()};
  }
  return {.device = lane.scratch.size() + lane.queue->overhead(), .host = lane.staging.size()};
}

ScanConfig Searcher::config() const noexcept { return state_->config(); }
Stream Searcher::stream() const noexcept { return state_->stream(); }

}  // namespace nearfield
