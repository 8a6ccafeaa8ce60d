// A merge sort that drops whatever falls behind rank k. Blocks sort short runs in shared memory;
// then, while runs double, each thread finds its key's place by a binary search in the other run.
#include <algorithm>
#include <bit>
#include <utility>

#include "backends/gpu/kernels/block_sort.cuh"
#include "backends/gpu/kernels/sort.h"

namespace nearfield::gpu {
namespace {

using compute::Key;

constexpr unsigned kThreads = 256;
constexpr std::size_t kFirstRun = 2048;

NEARFIELD_KERNEL(kThreads, 1) void sort_runs_kernel(const NEARFIELD_ARGUMENTS KeySlab slab) {
  Key* staged = shared_at<Key>(0);
  const std::size_t runs = ceil_div(slab.positions, kFirstRun);
  for (std::size_t item = block_index(); item < slab.lists * runs; item += grid_size()) {
    const std::size_t start = item % runs * kFirstRun;
    const auto size = static_cast<std::uint32_t>(lesser(kFirstRun, slab.positions - start));
    Key* run = &slab.at(item / runs, start);
    for (std::uint32_t i = thread_index(); i < size; i += kThreads) {
      staged[i] = run[i];
    }
    sync_block();
    sort_in_block(staged, size);
    for (std::uint32_t i = thread_index(); i < size; i += kThreads) {
      run[i] = staged[i];
    }
    sync_block();
  }
}

/// Runs start at multiples of `width`, and only their first k keys are valid.
struct MergeArgs {
  KeySlab from;
  Key* to;
  std::size_t width;
  std::size_t k;

  [[nodiscard]] NEARFIELD_PORTABLE std::size_t kept() const { return width < k ? width : k; }
  [[nodiscard]] NEARFIELD_PORTABLE std::size_t keys_per_list() const {
    return ceil_div(from.positions, width) * kept();
  }
  [[nodiscard]] NEARFIELD_DEVICE std::size_t run_size(std::size_t run) const {
    return run * width < from.positions ? lesser(kept(), from.positions - run * width) : 0;
  }
};

NEARFIELD_KERNEL(kThreads, 1) void merge_runs_kernel(const NEARFIELD_ARGUMENTS MergeArgs args) {
  const std::size_t per_list = args.keys_per_list();
  for (std::size_t item = global_index(); item < args.from.lists * per_list;
       item += global_size()) {
    const std::size_t list = item / per_list;
    const std::size_t run = item % per_list / args.kept();
    const std::size_t rank = item % args.kept();
    if (rank >= args.run_size(run)) {
      continue;
    }
    const Key key = args.from.at(list, run * args.width + rank);
    const std::size_t other = run ^ 1;
    std::size_t ahead = 0;
    for (std::size_t end = args.run_size(other); ahead < end;) {
      const std::size_t middle = (ahead + end) / 2;
      const Key rival = args.from.at(list, other * args.width + middle);
      if (other < run ? rival >= key : rival > key) {
        ahead = middle + 1;
      } else {
        end = middle;
      }
    }
    if (rank + ahead < args.k) {
      args.to[list * args.from.stride + lesser(run, other) * args.width + rank + ahead] = key;
    }
  }
}

struct WriteArgs {
  KeySlab sorted;
  compute::ResultSlots results;
  QueriesView queries;
};

NEARFIELD_KERNEL(kThreads, 1) void write_sorted_kernel(const NEARFIELD_ARGUMENTS WriteArgs args) {
  const KeySlab& sorted = args.sorted;
  const std::size_t width = args.results.width;
  for (std::size_t item = global_index(); item < sorted.lists * width; item += global_size()) {
    const std::size_t list = item / width;
    const std::size_t rank = item % width;
    const auto query = static_cast<std::uint32_t>(sorted.first_list + list);
    const auto key_at = [&](std::size_t at) {
      return at < sorted.positions ? sorted.at(list, at) : compute::kNoKey;
    };
    const Key key = key_at(rank);
    args.results.write(query, rank, key);
    const bool is_last = key != compute::kNoKey && key_at(rank + 1) == compute::kNoKey;
    if (is_last || (rank == 0 && key == compute::kNoKey)) {
      args.results.write_summary(query, is_last ? rank + 1 : 0,
                                 args.queries.count > 0 ? args.queries.status(query) : 0);
    }
  }
}

/// Sorts `slab`. It may swap the slab's memory with `spare`.
void sort_slab(Launcher& launcher, KeySlab& slab, Key*& spare, std::size_t k) {
  launcher.run({"sort_runs", entry_point<sort_runs_kernel>(), kThreads, kFirstRun * sizeof(Key)},
               slab.lists * ceil_div(slab.positions, kFirstRun), slab);
  for (std::size_t width = kFirstRun; width < slab.positions; width *= 2) {
    const MergeArgs args{.from = slab, .to = spare, .width = width, .k = k};
    launcher.run({"merge_runs", entry_point<merge_runs_kernel>(), kThreads},
                 ceil_div(slab.lists * args.keys_per_list(), kThreads), args);
    std::swap(slab.keys, spare);
  }
}

}  // namespace

void sort_keys(Launcher& launcher, compute::Workspace& workspace, const SortShape& shape,
               const std::function<void(const KeySlab&)>& fill,
               const std::function<void(const KeySlab&)>& take) {
  // Lists that do not fit go through in passes, each with the best so far at its front.
  constexpr std::size_t kPairBytes = 2 * sizeof(Key);
  const std::size_t wanted =
      std::min(shape.lists * (shape.positions + 1), launcher.tuning().scratch_bytes / kPairBytes);
  const std::size_t budget = workspace.affordable(wanted * kPairBytes) / kPairBytes;
  const std::size_t stride = std::min(shape.positions, std::max(budget, 2 * shape.k));
  const std::size_t most_lists = std::clamp<std::size_t>(budget / (stride + 1), 1, shape.lists);
  const compute::Workspace::Scope scope(workspace);
  const compute::Buffer memory = workspace.take<Key>(2 * most_lists * stride);

  for (std::size_t first_list = 0; first_list < shape.lists; first_list += most_lists) {
    KeySlab slab{.keys = memory.address<Key>(),
                 .stride = stride,
                 .first_list = first_list,
                 .lists = std::min(most_lists, shape.lists - first_list),
                 .first_position = 0,
                 .positions = 0};
    Key* spare = slab.keys + most_lists * stride;
    for (std::size_t done = 0; done < shape.positions;) {
      KeySlab fresh = slab;
      fresh.keys += slab.positions;
      fresh.first_position = done;
      fresh.positions = std::min(stride - slab.positions, shape.positions - done);
      fill(fresh);
      done += fresh.positions;
      slab.positions += fresh.positions;
      sort_slab(launcher, slab, spare, shape.k);
      slab.positions = shape.k;
    }
    take(slab);
  }
}

void write_sorted(Launcher& launcher, const KeySlab& sorted, const compute::ResultSlots& results,
                  const QueriesView& queries) {
  launcher.run({"write_sorted", entry_point<write_sorted_kernel>(), kThreads},
               ceil_div(sorted.lists * results.width, kThreads),
               WriteArgs{sorted, results, queries});
}

}  // namespace nearfield::gpu
