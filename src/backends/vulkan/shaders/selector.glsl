// A workgroup keeps the best keys of one slice for each of kTargets queries, as `args.slices` says.
// Keys that beat a query's bound go unordered into its part of the pool. Before that can overflow,
// a sort drops all but the best and raises the bound.
#ifndef NEARFIELD_SELECTOR_GLSL
#define NEARFIELD_SELECTOR_GLSL

#include "keys.glsl"

shared Key pool[kPoolKeys];
shared Key bounds[kTargets];
shared uint sizes[kTargets];

#include "sorting.glsl"

/// Groups of queries vary fastest, so that workgroups which run together read the same rows.
uint first_query() { return group_index() % args.slices.query_groups * kTargets; }
uint slice_index() { return group_index() / args.slices.query_groups; }

uint slice_start() { return slice_index() * args.slices.slice_positions; }
uint slice_size() {
  return min(args.slices.slice_positions, args.slices.positions - slice_start());
}

/// Thread i says whether query i is searched at all.
void start_selecting(bool is_searched) {
  if (thread_index() < kTargets) {
    bounds[thread_index()] = is_searched ? args.slices.floor : ~kNoKey;
    sizes[thread_index()] = 0;
  }
  barrier();
}

/// Call at most once for each thread and query in a round.
void keep(uint list, Key key) {
  pool[list * args.slices.capacity + atomicAdd(sizes[list], 1)] = key;
}

void tighten() {
  const uint capacity = args.slices.capacity;
  const uint k = args.slices.runs.size;
  for (uint slot = thread_index(); slot < kTargets * capacity; slot += thread_count()) {
    if ((slot & (capacity - 1)) >= sizes[slot >> findMSB(capacity)]) {
      pool[slot] = kNoKey;
    }
  }
  sort_pool(kTargets, capacity);
  const uint list = thread_index();
  if (list < kTargets && sizes[list] >= k) {
    sizes[list] = k;
    bounds[list] = pool[list * capacity + k - 1];
  }
  barrier();
}

void end_round(bool is_last) {
  barrier();
  bool is_crowded = false;
  [[unroll]] for (uint list = 0; list < kTargets; ++list) {
    is_crowded = is_crowded || sizes[list] + thread_count() > args.slices.capacity;
  }
  barrier();
  if (is_crowded || is_last) {
    tighten();
  }
}

/// Writes the sorted lists, after the last round.
void write_lists(uint lists) {
  for (uint list = 0; list < lists; ++list) {
    const Address keys = run_at(args.slices.runs, first_query() + list, slice_index());
    for (uint rank = thread_index(); rank < args.slices.runs.size; rank += thread_count()) {
      LONG(keys, rank) = pool[list * args.slices.capacity + rank];
    }
  }
}

#endif
