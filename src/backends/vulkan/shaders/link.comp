#version 460
// A workgroup chooses the edges of one new row, and lists the reverse edges.
#define ARGUMENTS LinkArguments
#include "prelude.glsl"

#include "chooser.glsl"

void run() {
  const uint row = WORD(args.rows, group_index());
  const Address candidates = run_at(args.candidates, group_index(), 0);
  const bool has_copy = is_copy(LONG(candidates, 0));
  const uint count = has_copy ? 1 : args.candidates.size;
  for (uint slot = thread_index(); slot < count; slot += thread_count()) {
    pool[slot] = LONG(candidates, slot);
  }
  const uint size = choose(count, args.graph.m);
  write_chosen(row, size);
  for (uint slot = thread_index(); slot < args.graph.m; slot += thread_count()) {
    LONG(args.edges, group_index() * args.graph.m + slot) =
        slot < size && !has_copy ? ~(Key(chosen[slot]) << 32 | row) : kNoKey;
  }
}
