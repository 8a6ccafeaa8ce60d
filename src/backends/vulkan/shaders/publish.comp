#version 460
// Turns one sorted list for each query into results. A thread fills one slot.
#define ARGUMENTS PublishArguments
#include "prelude.glsl"

#include "keys.glsl"
#include "queries.glsl"

Key key_at(uint query, uint rank) {
  const bool exists = rank < min(args.runs.size, args.width);
  return exists ? LONG(run_at(args.runs, query, 0), rank) : kNoKey;
}

void run() {
  const uint slot = uint(global_index());
  const uint query = slot / args.width;
  const uint rank = slot % args.width;
  if (query >= args.queries.count || !is_wanted(query)) {
    return;
  }
  const Key key = key_at(query, rank);
  LONG(args.rows, slot) = key != kNoKey ? uint64_t(row_of(key)) : ~uint64_t(0);
  WORD(args.scores, slot) =
      flip_if(args.lower_is_better != 0, key != kNoKey ? merit_of(key) : kSign | kInfinity);

  // The thread with the last result writes the count or, if there is none, the first slot's does.
  if (key != kNoKey ? key_at(query, rank + 1) == kNoKey : rank == 0) {
    const int status = status_of(query);
    LONG(args.counts, query) = key != kNoKey ? rank + 1 : 0;
    WORD(args.status, query) = uint(status == kStatusSkipped ? kStatusOk : status);
  }
}
