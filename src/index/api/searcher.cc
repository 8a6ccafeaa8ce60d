#include "nearfield/searcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "index/api/diagnosis.h"
#include "index/arrays/checks.h"
#include "index/search/search.h"
#include "index/search/segment_search.h"
#include "runtime/calibration.h"

namespace nearfield::detail {

class SearcherImpl {
 public:
  SearcherImpl(std::shared_ptr<const CorpusImpl> corpus, compute::Device& device,
               const SearcherOptions& options)
      : corpus_(std::move(corpus)), lane_(device), config_(options.config) {
    lane_.queue->use_stream(options.stream);
    stream_ = device.is_cpu() && !corpus_->devices.front().is_cpu()
                  ? options.stream.value_or(Stream{})
                  : lane_.queue->stream();
  }

  [[nodiscard]] index::Query query(const MatrixView& queries, const SearchOptions& options) {
    return {.options = options,
            .input = &queries,
            .lane = &lane_,
            .lane_stream = stream_,
            .config = config_};
  }

  /// The rows, for timing kernels. Throws unless the lane's device has the first shard, or `all`.
  [[nodiscard]] index::VersionPtr rows_here(bool all, Cancellation& cancellation) const {
    index::VersionPtr rows = corpus_->placement.version_for_use(cancellation);
    if ((all && rows->shards.size() > 1) || rows->shards.front().segment->device != &lane_.device) {
      refuse("measure and tune need all the rows on ", lane_.device.id(),
             ", but some are on another device");
    }
    return rows;
  }

  [[nodiscard]] const CorpusImpl& corpus() const noexcept { return *corpus_; }
  [[nodiscard]] runtime::Lane& lane() noexcept { return lane_; }
  [[nodiscard]] Stream stream() const noexcept { return stream_; }
  [[nodiscard]] ScanConfig& config() noexcept { return config_; }

 private:
  std::shared_ptr<const CorpusImpl> corpus_;
  runtime::Lane lane_;
  Stream stream_;
  ScanConfig config_;
};

}  // namespace nearfield::detail

namespace nearfield {
namespace {

void check_config(const ScanConfig& config) {
  const auto check = [](const char* name, unsigned value, std::array<unsigned, 3> choices) {
    if (value != 0 && std::ranges::find(choices, value) == choices.end()) {
      refuse(name, " is ", value, ", but it must be ", choices[0], ", ", choices[1], " or ",
             choices[2], ", or 0 to let nearfield choose");
    }
  };
  check("block_size", config.block_size, {128, 256, 512});
  check("rows_per_warp", config.rows_per_warp, {1, 2, 4});
  check("load_width", config.load_width, {4, 8, 16});
}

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
class TimedScan {
 public:
  TimedScan(const index::Shard& shard, const index::Query& query, std::size_t k,
            Cancellation& cancellation)
      : search_(shard, query, k, cancellation),
        output_(search_.call(), search_.call().device().location(), query.input->rows, k, nullptr),
        scan_(search_.prepare(search_.call(), 0, query.input->rows)) {
    scan_.results = output_.part(0, query.input->rows);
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

  index::SegmentSearch search_;
  index::NeighborsOutput output_;
  compute::ScanArgs scan_;
};

}  // namespace

Searcher Corpus::searcher(const SearcherOptions& options) const {
  check_config(options.config);
  return index::on_gpu_or_cpu(impl_->devices, [&](compute::Device& device) {
    return detail::Access::make<Searcher>(
        std::make_unique<detail::SearcherImpl>(impl_, device, options));
  });
}

Searcher::Searcher(std::unique_ptr<detail::SearcherImpl> impl) : impl_(std::move(impl)) {}
Searcher::Searcher(Searcher&&) noexcept = default;
Searcher& Searcher::operator=(Searcher&&) noexcept = default;
Searcher::~Searcher() = default;

Neighbors Searcher::search(const MatrixView& queries, std::size_t k, const SearchOptions& options) {
  return index::search(impl_->corpus(), impl_->query(queries, options), k);
}

Measurement Searcher::measure(const MatrixView& queries, std::size_t k,
                              const MeasureOptions& options) {
  const std::size_t repeats = options.repeats;
  if (repeats == 0 || queries.rows == 0) {
    refuse("measure needs at least one query and one repeat");
  }
  index::check_k(k, queries.rows);
  Cancellation cancellation(options.timeout, options.interrupt);
  const auto rows = impl_->rows_here(true, cancellation);
  const index::Shard& shard = rows->shards.front();
  compute::Queue& queue = *impl_->lane().queue;
  SearchOptions searching;
  const index::Query query = impl_->query(queries, searching);
  const Neighbors out = index::SegmentSearch(shard, query, k, cancellation).run();
  searching.out = &out;
  const auto whole_search = [&] {
    static_cast<void>(index::SegmentSearch(shard, query, k, cancellation).run());
    queue.finish(cancellation);
  };

  // Only the whole search's time includes reranking. The other figures are for the codes alone.
  const auto with_originals = [&] {
    static_cast<void>(index::search(impl_->corpus(), query, k, cancellation));
    queue.finish(cancellation);
  };
  const bool has_originals = impl_->corpus().originals != nullptr;

  const index::Segment& segment = *shard.segment;
  Measurement measured{.search_seconds = has_originals
                                             ? median_seconds(repeats, cancellation, with_originals)
                                             : median_seconds(repeats, cancellation, whole_search),
                       .bytes = segment.rows * segment.format.row_bytes(),
                       .kernels = queue.profile(whole_search),
                       .launch_seconds = runtime::calibration(*segment.device).latency};
  searching.out = nullptr;
  TimedScan scan(shard, query, k, cancellation);
  measured.scan_seconds = scan.time_scan(repeats, config());
  measured.read_seconds = scan.time_read(repeats, config());
  index::diagnose(measured, {out.plan.method, segment.format.storage, segment.hnsw.has_value(),
                             segment.device->is_cpu()});
  return measured;
}

std::vector<Trial> Searcher::tune(std::size_t k, const TuneOptions& options) {
  constexpr std::size_t kRepeats = 9;
  index::check_k(k, 1);
  Cancellation cancellation(options.timeout, options.interrupt);
  const auto rows = impl_->rows_here(false, cancellation);
  const std::vector<float> ones(impl_->corpus().format.dim, 1.0F);
  const MatrixView vector = MatrixView::of(ones);
  const SearchOptions searching{.exact = true};
  const index::Query query = impl_->query(vector, searching);
  TimedScan scan(rows->shards.front(), query, k, cancellation);

  std::vector<Trial> trials;
  for (const ScanConfig& candidate : impl_->lane().device.scan_configs()) {
    trials.push_back({.config = candidate, .seconds = scan.time_scan(kRepeats, candidate)});
  }
  std::ranges::stable_sort(
      trials, [](const Trial& left, const Trial& right) { return left.seconds < right.seconds; });
  impl_->config() = trials.front().config;
  return trials;
}

SearcherMemory Searcher::memory() const noexcept {
  const runtime::Lane& lane = impl_->lane();
  if (lane.device.location().is_host()) {
    return {.device = 0, .host = lane.scratch.size() + lane.staging.size()};
  }
  return {.device = lane.scratch.size() + lane.queue->overhead(), .host = lane.staging.size()};
}

ScanConfig Searcher::config() const noexcept { return impl_->config(); }
Stream Searcher::stream() const noexcept { return impl_->stream(); }

}  // namespace nearfield
