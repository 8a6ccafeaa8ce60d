#include "collection/fields/inverted_field.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/parallel.h"
#include "collection/fields/arrays.h"
#include "collection/inverted/max_score.h"
#include "collection/inverted/run_file.h"

namespace nearfield::collection {
namespace {

/// A piece of a write is inverted in milliseconds, and within the cache.
constexpr std::size_t kPieceBytes = std::size_t{256} << 10;
constexpr std::size_t kPieceDocuments = 4096;
/// How many runs are loaded between merges.
constexpr std::uint64_t kRunsPerMerge = 256;

constexpr float kNoScore = -std::numeric_limits<float>::infinity();

void sort_distinct(std::vector<std::uint32_t>& rows) {
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
}

std::vector<std::uint32_t> ascending_list(const std::optional<RowLists>& lists, std::size_t query) {
  std::vector<std::uint32_t> rows;
  for (const std::int64_t row : lists ? lists->of(query) : std::span<const std::int64_t>()) {
    if (row >= 0) {
      rows.push_back(static_cast<std::uint32_t>(row));
    }
  }
  sort_distinct(rows);
  return rows;
}

void write_best(const Neighbors& found, std::size_t query, std::span<const TopRow> best) {
  const std::size_t k = found.rows.cols();
  for (std::size_t rank = 0; rank < k; ++rank) {
    const bool is_hit = rank < best.size();
    found.rows.data()[query * k + rank] = is_hit ? std::int64_t{best[rank].row} : -1;
    found.scores.data()[query * k + rank] = is_hit ? best[rank].score : kNoScore;
  }
  found.counts.data()[query] = std::ssize(best);
  found.status.data()[query] = kOk;
}

}  // namespace

std::size_t InvertedField::workers_for(std::size_t tasks) {
  return std::clamp<std::size_t>(tasks, 1, thread_count());
}

void InvertedField::in_parallel(std::string_view stage, std::size_t steps, const Task& task,
                                const std::function<void(std::size_t, std::size_t)>& body) {
  const auto report = [&](std::size_t done) {
    if (steps > 1 && task.progress) {
      task.progress(stage, done, steps);
    }
  };
  parallel_for(steps, workers_for(steps), task.cancellation,
               [&](std::size_t step, std::size_t worker) {
                 if (worker == 0) {  // The calling thread.
                   report(step);
                 }
                 body(step, worker);
               });
  report(steps);
}

void InvertedField::add(std::size_t count, const std::function<std::size_t(std::size_t)>& size_of,
                        const Invert& invert, const Task& task) {
  std::vector<std::size_t> starts{0};
  std::size_t bytes = 0;
  for (std::size_t item = 0; item < count; ++item) {
    bytes += size_of(item);
    if (bytes >= kPieceBytes || item + 1 - starts.back() == kPieceDocuments || item + 1 == count) {
      starts.push_back(item + 1);
      bytes = 0;
    }
  }
  std::vector<RunArrays> pieces(starts.size() - 1);
  in_parallel("index", pieces.size(), task, [&](std::size_t piece, std::size_t worker) {
    pieces[piece] = invert(starts[piece], starts[piece + 1], worker);
  });
  index_.add(std::move(pieces), task.cancellation);
}

void InvertedField::remove(std::vector<std::uint32_t> rows) {
  if (!rows.empty()) {
    sort_distinct(rows);
    index_.remove(rows);
  }
}

void InvertedField::end_write(const RecordStore& before, const RecordStore& after,
                              const Task& task) {
  const std::span deleted = after.tombstones().subspan(before.tombstones().size());
  remove({deleted.begin(), deleted.end()});
  index_.merge(earlier_serial_, task.cancellation);
}

std::vector<std::uint32_t> InvertedField::load_runs(const store::Changes& changes,
                                                    const RecordStore& after,
                                                    bool (*valid)(const RunArrays&),
                                                    const Task& task) {
  std::vector<std::uint32_t> outdated;
  for (store::Payload payload = changes.read(store::FrameType::kPostings); !payload.at_end();) {
    auto [fingerprint, arrays] = read_run(changes, payload, after.rows());
    if (!valid(arrays)) {
      changes.fail_as_damaged("its postings have an impossible term or weight");
    }
    if (fingerprint != fingerprint_) {
      outdated.insert(outdated.end(), arrays.rows.begin(), arrays.rows.end());
      continue;
    }
    index_.add(std::move(arrays));
    if (index_.serial() % kRunsPerMerge == 0) {
      index_.merge(index_.serial(), task.cancellation);
    }
  }
  sort_distinct(outdated);
  return outdated;
}

void InvertedField::end_load(const RecordStore& before, const RecordStore& after,
                             const Task& task) {
  earlier_serial_ = index_.serial();
  end_write(before, after, task);
}

std::unique_ptr<FieldStore> InvertedField::compacted(std::span<const std::uint32_t> kept,
                                                     const RecordStore& /*records*/,
                                                     const Task& task) const {
  std::unique_ptr<FieldStore> field = copy();
  dynamic_cast<InvertedField&>(*field).index_ = index_.compacted(kept, task.cancellation);
  return field;
}

bool InvertedField::has(std::uint32_t row) const noexcept {
  return std::ranges::any_of(index_.runs(),
                             [&](const LiveRun& run) { return run.document_of(row).has_value(); });
}

void InvertedField::save(store::FrameWriter& frames, const FieldStore* saved,
                         const Task& /*task*/) {
  const std::uint64_t saved_serial =
      saved != nullptr ? dynamic_cast<const InvertedField&>(*saved).index_.serial() : 0;
  for (const LiveRun& run : index_.runs()) {
    if (run.serial() > saved_serial) {
      write_run(frames, run, fingerprint_);
    }
  }
}

Neighbors InvertedField::search_index(std::size_t queries, const TermsOf& terms_of, std::size_t k,
                                      const Scope& scope, const SearchOptions& options) const {
  index::check_k(k, queries);
  index::check_options(/*has_graph=*/false, options);
  Cancellation cancellation(options.timeout, options.interrupt);
  Neighbors found{allocate_array<std::int64_t>(queries, k), allocate_array<float>(queries, k),
                  allocate_array<std::int64_t>(queries), allocate_array<std::int32_t>(queries),
                  Plan{.device = "cpu", .reason = "an inverted index is searched by MaxScore"}};
  const Task task{options.progress, cancellation};
  in_parallel("search", queries, task, [&](std::size_t query, std::size_t worker) {
    const std::vector<std::uint32_t> among = ascending_list(scope.among, query);
    const std::vector<std::uint32_t> excluded = ascending_list(scope.excluded, query);
    const TermSearch search{.k = k,
                            .threshold = options.threshold.value_or(kNoScore),
                            .allowed = scope.allowed.get(),
                            .among = scope.among ? &among : nullptr,
                            .excluded = excluded};
    write_best(found, query, search_terms(index_, scoring_, terms_of(query, worker), search));
  });
  return found;
}

std::size_t InvertedField::bytes(bool on_host) const {
  std::size_t total = 0;
  for (const LiveRun& run : index_.runs()) {
    total += run.bytes();
  }
  return on_host ? total : 0;
}

std::uint64_t InvertedField::file_bytes() const noexcept {
  std::uint64_t total = 0;
  for (const LiveRun& run : index_.runs()) {
    total += run_file_bytes(run);
  }
  return total;
}

}  // namespace nearfield::collection
