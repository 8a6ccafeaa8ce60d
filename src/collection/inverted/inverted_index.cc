#include "collection/inverted/inverted_index.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "base/parallel.h"
#include "collection/inverted/merge_runs.h"

namespace nearfield::collection {
namespace {

/// No merge makes a larger run, so none holds up a write for long.
constexpr std::size_t kMaxMergedSize = std::size_t{1} << 20;

/// About how many postings and documents are live.
std::size_t live_size(const LiveRun& run) {
  const RunArrays& arrays = run.arrays();
  return (arrays.weights.size() / arrays.rows.size() + 1) * run.live_documents();
}

bool is_mostly_removed(const LiveRun& run) {
  return 2 * run.live_documents() < run.arrays().rows.size();
}

/// Consecutive runs that are to become one.
struct MergeGroup {
  std::span<const LiveRun> runs;
  std::size_t size = 0;
  std::size_t documents = 0;

  [[nodiscard]] bool has_room_for(const LiveRun& run) const {
    return size + live_size(run) <= kMaxMergedSize &&
           documents + run.live_documents() <= kMaxRunDocuments;
  }
};

/// Merges each run into those before it, if there is room and `joins(their size, its size)`.
template <class Joins>
std::vector<LiveRun> merge_neighbours(std::span<const LiveRun> runs, const Joins& joins,
                                      Cancellation& cancellation) {
  std::vector<MergeGroup> groups;
  for (const LiveRun& run : runs) {
    if (groups.empty() || !groups.back().has_room_for(run) ||
        !joins(groups.back().size, live_size(run))) {
      groups.push_back({.runs = {&run, 0}});
    }
    MergeGroup& group = groups.back();
    group.runs = {group.runs.data(), group.runs.size() + 1};
    group.size += live_size(run);
    group.documents += run.live_documents();
  }
  std::vector<LiveRun> merged;
  std::vector<std::size_t> due;
  for (const MergeGroup& group : groups) {
    if (group.runs.size() > 1 || is_mostly_removed(group.runs.front())) {
      due.push_back(merged.size());
    }
    merged.push_back(group.runs.front());
  }
  parallel_for(due.size(), thread_count(), cancellation, [&](std::size_t task, std::size_t) {
    const std::span<const LiveRun> sources = groups[due[task]].runs;
    merged[due[task]] =
        LiveRun(merge_runs(sources), std::ranges::max(sources, {}, &LiveRun::serial).serial());
  });
  return merged;
}

bool always_joins(std::size_t /*group_size*/, std::size_t /*run_size*/) { return true; }

}  // namespace

void InvertedIndex::add(RunArrays arrays) {
  remove(arrays.rows);
  runs_.emplace_back(std::move(arrays), ++serial_);
}

void InvertedIndex::add(std::vector<RunArrays> pieces, Cancellation& cancellation) {
  std::vector<LiveRun> added;
  for (RunArrays& piece : pieces) {
    if (!piece.rows.empty()) {
      remove(piece.rows);
      added.emplace_back(std::move(piece), ++serial_);
    }
  }
  std::ranges::move(merge_neighbours(added, always_joins, cancellation), std::back_inserter(runs_));
}

void InvertedIndex::remove(std::span<const std::uint32_t> rows) {
  for (LiveRun& run : runs_) {
    run.remove(rows);
  }
  std::erase_if(runs_, [](const LiveRun& run) { return run.live_documents() == 0; });
}

void InvertedIndex::merge(std::uint64_t last_serial, Cancellation& cancellation) {
  const auto stays = [&](const LiveRun& run) {
    const bool is_full =
        2 * live_size(run) > kMaxMergedSize || 2 * run.live_documents() > kMaxRunDocuments;
    return run.serial() > last_serial || (is_full && !is_mostly_removed(run));
  };
  const std::span<LiveRun> others = std::ranges::partition(runs_, stays);
  std::ranges::sort(others, {}, live_size);
  // Each run that is left is over twice the size of the one before it, so there are few.
  std::vector<LiveRun> merged = merge_neighbours(
      others, [](std::size_t group, std::size_t run) { return run <= 2 * group; }, cancellation);
  runs_.erase(runs_.end() - std::ssize(others), runs_.end());
  std::ranges::move(merged, std::back_inserter(runs_));
}

InvertedIndex InvertedIndex::compacted(std::span<const std::uint32_t> kept,
                                       Cancellation& cancellation) const {
  std::vector<std::optional<LiveRun>> renumbered(runs_.size());
  parallel_for(runs_.size(), thread_count(), cancellation, [&](std::size_t task, std::size_t) {
    LiveRun run = runs_[task];
    std::vector<std::uint32_t> dropped;
    std::ranges::copy_if(run.arrays().rows, std::back_inserter(dropped),
                         [&](std::uint32_t row) { return !std::ranges::binary_search(kept, row); });
    run.remove(dropped);
    if (run.live_documents() > 0) {
      RunArrays arrays = merge_runs({&run, 1});
      for (std::uint32_t& row : arrays.rows) {
        row = static_cast<std::uint32_t>(std::ranges::lower_bound(kept, row) - kept.begin());
      }
      renumbered[task].emplace(std::move(arrays), run.serial());
    }
  });
  std::vector<LiveRun> runs;
  for (std::optional<LiveRun>& run : renumbered) {
    if (run) {
      runs.push_back(*std::move(run));
    }
  }
  std::ranges::sort(runs, {}, [](const LiveRun& run) { return run.arrays().rows.front(); });
  InvertedIndex index;
  index.runs_ = merge_neighbours(runs, always_joins, cancellation);
  index.serial_ = serial_;
  return index;
}

}  // namespace nearfield::collection
