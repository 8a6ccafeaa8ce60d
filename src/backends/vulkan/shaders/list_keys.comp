#version 460
// A thread turns one row number into a key, so that a sort puts low rows first and padding last.
#define ARGUMENTS ListKeysArguments
#include "prelude.glsl"

#include "elements.glsl"
#include "floats.glsl"
#include "keys.glsl"

void run() {
  const uint64_t item = global_index();
  if (item >= args.source.rows * args.source.cols) {
    return;
  }
  const int64_t row = integer_at(args.source, item);
  const bool exists = row >= 0 && row < args.row_count;
  LONG(args.keys, item) = exists ? Key(~uint(row)) : kNoKey;
  if (!exists && (row != -1 || args.skip_padding != 0)) {
    WORD(args.status, item / args.source.cols) =
        uint(row != -1 ? kStatusBadRowNumber : kStatusSkipped);
  }
}
