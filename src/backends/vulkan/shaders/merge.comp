#version 460
// Merges each `fan_in` sorted lists into one. A thread finds the rank of one key, by a binary
// search in each of the other lists. Among equal keys, those of earlier lists come first.
#define ARGUMENTS MergeArguments
#include "prelude.glsl"

#include "keys.glsl"

/// Lists past the last one are all padding.
Key key_at(uint query, uint list, uint rank) {
  return list < args.from.lists ? LONG(run_at(args.from, query, list), rank) : kNoKey;
}

uint count_ahead(uint query, uint list, Key key, bool wins_ties) {
  uint first = 0;
  for (uint last = args.from.size; first < last;) {
    const uint middle = first + (last - first) / 2;
    const Key other = key_at(query, list, middle);
    const bool is_ahead = other > key || (wins_ties && other == key);
    first = is_ahead ? middle + 1 : first;
    last = is_ahead ? last : middle;
  }
  return first;
}

void run() {
  const uint item = uint(global_index());
  const uint own = item / args.from.size % args.fan_in;
  const uint merged = item / args.from.size / args.fan_in % args.to.lists;
  const uint query = item / args.from.size / args.fan_in / args.to.lists;
  if (query >= args.count || (args.wanted != 0 && WORD(args.wanted, query) == 0)) {
    return;
  }
  uint rank = item % args.from.size;
  const uint first_list = merged * args.fan_in;
  const Key key = key_at(query, first_list + own, rank);
  for (uint other = 0; other < args.fan_in && rank < args.to.size; ++other) {
    rank += other != own ? count_ahead(query, first_list + other, key, other < own) : 0;
  }
  if (rank < args.to.size) {
    LONG(run_at(args.to, query, merged), rank) = key;
  }
}
