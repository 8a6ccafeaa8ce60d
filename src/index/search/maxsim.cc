// A GEMM gives every document an upper bound on its merit. The documents with the highest bounds
// are scored directly, and more of them until no other bound reaches the k-th best merit.
#include "index/search/maxsim.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <numeric>
#include <vector>

#include "index/arrays/checks.h"
#include "index/search/host_arrays.h"
#include "index/search/planner.h"
#include "index/search/search.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

using compute::Buffer;

/// Scoring a document directly takes about as long as bounding this many.
constexpr std::size_t kBoundsPerScore = 16;
/// A step of queries has at most this many vectors, and this many merits, unless it is one query.
constexpr std::size_t kMostStepVectors = 4096;
constexpr std::size_t kMostStepMerits = std::size_t{1} << 25;

void check_multi_queries(const MultiView& queries, const compute::RowFormat& format) {
  check_vectors(queries.vectors, format, "query vector", 0, "field");
  const std::span offsets = queries.offsets;
  if (!offsets.empty() &&
      (offsets.front() < 0 || std::cmp_greater(offsets.back(), queries.vectors.rows))) {
    refuse("the queries' offsets go from ", offsets.front(), " to ", offsets.back(),
           ", but there are ", queries.vectors.rows, " vectors");
  }
  for (std::size_t query = 0; query < queries.size(); ++query) {
    if (offsets[query + 1] <= offsets[query] ||
        std::cmp_greater(offsets[query + 1] - offsets[query], kMaxMultiVectors)) {
      refuse("query ", query, " must have from 1 to ", kMaxMultiVectors, " vectors");
    }
  }
}

class MaxSimSearch {
 public:
  MaxSimSearch(const CorpusImpl& corpus, const MultiView& queries, const Documents& documents,
               std::size_t k, const SearchOptions& options, const Bitmap* allowed,
               Cancellation& cancellation)
      : corpus_(corpus),
        queries_(queries),
        documents_(documents),
        document_count_(documents.starts().size() - 1),
        k_(k),
        options_(options),
        allowed_(allowed),
        cancellation_(cancellation),
        least_merit_(Query{.options = options}.least_merit(corpus.format.metric)),
        found_{.rows = on_host<std::int64_t>(k),
               .scores = on_host<float>(k),
               .counts = on_host<std::int64_t>(1),
               .status = on_host<std::int32_t>(1)} {}

  [[nodiscard]] Neighbors run(const Placement::Attempt& attempt) {
    const Segment& segment = *attempt.shards.front().segment;
    found_.plan = {.device = corpus_.placement.device_name()};
    if (attempt.shards.size() == 1 && segment.device->has_maxsim() && segment.rows > 0) {
      found_.plan.device = segment.device->id();
      run_in_steps(segment);
    } else {
      for (std::size_t query = 0; query < queries_.size(); ++query) {
        run_on_scores(query);
      }
    }
    const bool is_selective = allowed_ != nullptr && !is_worth_bounding(first_width());
    found_.plan.method = is_selective ? Method::kScore : Method::kScan;
    found_.plan.reason = is_selective ? "MaxSim of the few records that pass" : "MaxSim is exact";
    return found_;
  }

 private:
  /// Some consecutive queries, and what the device has of them.
  struct Step {
    runtime::Call& call;
    std::size_t first;
    std::size_t count;
    compute::MaxSimArgs args{};
    std::vector<std::int32_t> status{};  ///< Of each vector, once the call has finished.
  };

  template <class T>
  [[nodiscard]] Array<T> on_host(std::size_t cols) const {
    return make_array<T>(runtime::cpu_device(), Location{}, queries_.size(), cols);
  }

  [[nodiscard]] std::size_t vectors_of(std::size_t first, std::size_t count) const {
    return static_cast<std::size_t>(queries_.offsets[first + count] - queries_.offsets[first]);
  }
  [[nodiscard]] std::size_t first_width() const { return 2 * k_ + 32; }
  [[nodiscard]] bool is_worth_bounding(std::size_t width) const {
    const std::size_t eligible = allowed_ != nullptr ? allowed_->count() : document_count_;
    return eligible > width + document_count_ / kBoundsPerScore;
  }

  /// The allowed documents that have rows.
  [[nodiscard]] std::vector<std::int64_t> list_eligible() const {
    std::vector<std::uint32_t> all(allowed_ != nullptr ? 0 : document_count_);
    std::iota(all.begin(), all.end(), 0);
    std::vector<std::int64_t> eligible;
    for (const std::uint32_t document : allowed_ != nullptr ? allowed_->list() : all) {
      if (documents_.starts()[document] < documents_.starts()[document + 1]) {
        eligible.push_back(document);
      }
    }
    return eligible;
  }

  void run_in_steps(const Segment& segment) {
    runtime::Call call(*segment.device,
                       runtime::stream_for(options_.stream, {queries_.vectors.location}),
                       cancellation_);
    call.wait(segment.ready);
    const std::size_t most_merits =
        call.context().workspace.affordable(kMostStepMerits * sizeof(float)) / sizeof(float);
    for (std::size_t first = 0, count = 0; first < queries_.size(); first += count) {
      for (count = 1; first + count < queries_.size() &&
                      vectors_of(first, count + 1) <= kMostStepVectors &&
                      (count + 1) * document_count_ <= most_merits;) {
        ++count;
      }
      run_step(call, segment, first, count);
    }
  }

  void run_step(runtime::Call& call, const Segment& segment, std::size_t first, std::size_t count) {
    const runtime::Call::Step memory(call);
    std::vector<std::uint32_t> starts(count + 1);
    for (std::size_t query = 0; query <= count; ++query) {
      starts[query] = static_cast<std::uint32_t>(vectors_of(first, query));
    }
    Step step{call, first, count};
    step.args.table = segment.table.get();
    step.args.vectors =
        encode_queries(call, segment, queries_.vectors, queries_.offsets[first], starts.back());
    step.args.queries = {.starts = call.upload(std::span(starts)), .on_host = starts};
    step.args.documents = documents_.on(call.device());
    step.status.resize(starts.back());
    call.keep(step.args.documents.starts.owner());
    download(call, step.args.vectors.status, step.status);

    std::size_t width = first_width();
    if (is_worth_bounding(width)) {
      const compute::Matrix bounds = bound_all(step);
      for (; is_worth_bounding(width); width *= 8) {
        if (score_best(step, bounds, width)) {
          return;
        }
      }
    }
    score_eligible(step);
  }

  /// `values` has the buffer's first elements once the call has finished.
  template <class T>
  static void download(runtime::Call& call, const Buffer& buffer, std::vector<T>& values) {
    const std::size_t size = values.size() * sizeof(T);
    call.queue().copy(call.output(values.data(), size, Location{}), buffer.slice(0, size));
  }

  [[nodiscard]] compute::Matrix bound_all(Step& step) const {
    compute::MaxSimArgs args = step.args;
    if (allowed_ != nullptr) {
      args.mask = allowed_->on(step.call.device());
      step.call.keep(args.mask.owner());
    }
    args.merits = step.call.scratch<float>(step.count * document_count_);
    step.call.queue().maxsim(args, step.call.context());
    return compute::Matrix::dense(args.merits, DType::kF32, step.count, document_count_);
  }

  /// Finishes the call's work, and returns the candidates' merits.
  [[nodiscard]] static std::vector<float> score(Step& step, const compute::Matrix& candidates) {
    compute::MaxSimArgs args = step.args;
    std::vector<float> merits(step.count * candidates.cols);
    args.candidates = candidates;
    args.merits = step.call.output(merits.data(), merits.size() * sizeof(float), Location{});
    if (!merits.empty()) {
      step.call.queue().maxsim(args, step.call.context());
    }
    step.call.finish();
    return merits;
  }

  /// Ranks the `width` documents with the highest bounds. Returns whether no other can be a result.
  [[nodiscard]] bool score_best(Step& step, const compute::Matrix& bounds, std::size_t width) {
    runtime::Call& call = step.call;
    const runtime::Call::Step memory(call);
    const std::size_t slots = step.count * width;
    const compute::Results best{.rows = call.scratch<std::int64_t>(slots),
                                .scores = call.scratch<float>(slots),
                                .counts = call.scratch<std::int64_t>(step.count),
                                .status = call.scratch<std::int32_t>(step.count),
                                .width = width};
    call.queue().select({.scores = bounds, .results = best}, call.context());
    std::vector<std::int64_t> candidates(slots);
    std::vector<float> their_bounds(slots);
    download(call, best.rows, candidates);
    download(call, best.scores, their_bounds);
    const std::vector<float> merits =
        score(step, compute::Matrix::dense(best.rows, DType::kI64, step.count, width));

    bool is_complete = true;
    for (std::size_t query = 0; query < step.count; ++query) {
      const float needed =
          rank(step.first + query, status_of(step, query),
               std::span(candidates).subspan(query * width, width), merits.data() + query * width);
      const std::size_t last = (query + 1) * width - 1;
      is_complete &=
          candidates[last] < 0 || their_bounds[last] < needed || status_of(step, query) != kOk;
    }
    return is_complete;
  }

  void score_eligible(Step& step) {
    const std::vector<std::int64_t> eligible = list_eligible();
    compute::Matrix shared = compute::Matrix::dense(step.call.upload(std::span(eligible)),
                                                    DType::kI64, step.count, eligible.size());
    shared.row_stride = 0;
    const std::vector<float> merits = score(step, shared);
    for (std::size_t query = 0; query < step.count; ++query) {
      rank(step.first + query, status_of(step, query), eligible,
           merits.data() + query * eligible.size());
    }
  }

  [[nodiscard]] static std::int32_t status_of(const Step& step, std::size_t query) {
    const std::span starts = step.args.queries.on_host;
    return *std::max_element(step.status.begin() + starts[query],
                             step.status.begin() + starts[query + 1]);
  }

  /// For rows on several devices, or on one without the operation: reduces the matrix of all
  /// scores, a few vectors at a time.
  void run_on_scores(std::size_t query) {
    runtime::Call host(runtime::cpu_device(), options_.stream, cancellation_);
    const HostQueries vectors(
        host, corpus_.format,
        queries_.vectors.slice(queries_.offsets[query], vectors_of(query, 1)));
    const std::vector<std::int64_t> eligible = list_eligible();
    const std::span starts = documents_.starts();
    const bool is_distance = compute::is_distance(corpus_.format.metric);
    const std::size_t step = kMostStepMerits / (corpus_.rows + 1) + 1;
    std::vector<float> merits(eligible.size());
    for (std::size_t first = 0; first < vectors.view.rows && !eligible.empty(); first += step) {
      const Array<float> all =
          scores(corpus_, vectors.view.slice(first, std::min(step, vectors.view.rows - first)),
                 {.timeout = cancellation_.remaining(), .interrupt = options_.interrupt});
      for (std::size_t vector = 0; vector < all.rows(); ++vector) {
        for (std::size_t i = 0; i < eligible.size(); ++i) {
          const std::uint32_t start = starts[eligible[i]];
          const std::span own = all.row(vector).subspan(start, starts[eligible[i] + 1] - start);
          merits[i] += is_distance ? -std::ranges::min(own) : std::ranges::max(own);
        }
      }
    }
    rank(query, std::ranges::max(vectors.status), eligible, merits.data());
  }

  /// Writes a query's results. Returns the least merit that could change them.
  float rank(std::size_t query, std::int32_t status, std::span<const std::int64_t> candidates,
             const float* merits) {
    std::vector<compute::Key> keys;
    for (std::size_t i = 0; status == kOk && i < candidates.size(); ++i) {
      if (merits[i] >= least_merit_) {
        keys.push_back(compute::make_key(merits[i], static_cast<std::uint32_t>(candidates[i])));
      }
    }
    const std::size_t count = std::min(k_, keys.size());
    std::ranges::partial_sort(keys, keys.begin() + std::ssize(std::span(keys).first(count)),
                              std::greater());
    const compute::ResultSlots slots{
        .rows = found_.rows.data(),
        .scores = found_.scores.data(),
        .counts = found_.counts.data(),
        .status = found_.status.data(),
        .width = k_,
        .lower_is_better = compute::is_distance(corpus_.format.metric)};
    for (std::size_t place = 0; place < k_; ++place) {
      slots.write(query, place, place < count ? keys[place] : compute::kNoKey);
    }
    slots.write_summary(query, count, status);
    return count == k_ ? compute::merit_of(keys[k_ - 1]) : least_merit_;
  }

  const CorpusImpl& corpus_;
  const MultiView& queries_;
  const Documents& documents_;
  std::size_t document_count_;
  std::size_t k_;
  const SearchOptions& options_;
  const Bitmap* allowed_;
  Cancellation& cancellation_;
  float least_merit_;
  Neighbors found_;
};

}  // namespace

compute::Ranges Documents::on(compute::Device& device) const {
  if (device.is_cpu()) {
    return {.starts = Buffer::borrow(starts_.data(), starts_.size_bytes(), true),
            .on_host = starts_};
  }
  std::unique_lock lock(fork_safe_mutex(this));
  if (gpu_ != &device) {
    lock.unlock();  // Allocating may take other locks.
    Buffer upload = device.allocator().allocate(starts_.size_bytes());
    Cancellation never;
    runtime::Call call(device, std::nullopt, never);
    call.queue().copy(upload, call.upload(starts_));
    call.finish();
    lock.lock();
    gpu_ = &device;
    std::swap(upload_, upload);
  }
  return {.starts = upload_, .on_host = starts_};
}

Neighbors search_maxsim(const CorpusImpl& corpus, const MultiView& queries,
                        const Documents& documents, std::size_t k, const SearchOptions& options,
                        const Bitmap* allowed) {
  Cancellation cancellation(options.timeout, options.interrupt);
  const runtime::Operation operation(runtime::Operation::kSearch, queries.size(),
                                     cancellation.start());
  check_k(k, queries.size());
  check_multi_queries(queries, corpus.format);
  check_options(/*has_graph=*/false, options);
  MaxSimSearch search(corpus, queries, documents, k, options, allowed, cancellation);
  return corpus.placement.run({}, cancellation, std::bind_front(&MaxSimSearch::run, &search));
}

}  // namespace nearfield::index
