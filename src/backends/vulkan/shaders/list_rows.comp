#version 460
// A thread turns one sorted key back into a row number, and may note where a list starts.
#define ARGUMENTS ListRowsArguments
#include "prelude.glsl"

#include "keys.glsl"

void run() {
  const uint item = uint(global_index());
  if (item <= args.count) {
    const uint64_t query = args.first_query + item;
    LONG(args.lists.offsets, query) = query * args.cols;
  }
  if (item < args.count * args.cols) {
    const Key key = LONG(run_at(args.runs, item / args.cols, 0), item % args.cols);
    WORD(args.lists.rows, args.first_query * args.cols + item) = row_of(key);
  }
}
