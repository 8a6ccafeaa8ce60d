#version 460
// A workgroup sorts one tile of one row of a matrix of keys.
#define ARGUMENTS SortArguments
#include "prelude.glsl"

#include "keys.glsl"

shared Key pool[kTileKeys];

#include "sorting.glsl"

void run() {
  const uint query = group_index() / args.runs.lists;
  const uint list = group_index() % args.runs.lists;
  const uint first = list * args.runs.size;
  const uint count = min(args.runs.size, args.cols - first);
  const uint size = bit_ceil(args.runs.size);
  for (uint i = thread_index(); i < size; i += thread_count()) {
    pool[i] = i < count ? LONG(args.keys, uint64_t(query) * args.cols + first + i) : kNoKey;
  }
  sort_pool(1, size);
  for (uint i = thread_index(); i < args.runs.size; i += thread_count()) {
    LONG(run_at(args.runs, query, list), i) = pool[i];
  }
}
