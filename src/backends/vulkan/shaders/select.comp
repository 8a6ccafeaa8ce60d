#version 460
// A workgroup finds the best columns of one slice of one row of scores.
#define ARGUMENTS SelectArguments
#include "prelude.glsl"

#include "elements.glsl"
#include "floats.glsl"
#include "keys.glsl"
#include "selector.glsl"

void run() {
  start_selecting(true);
  for (uint first = 0; first < slice_size(); first += thread_count()) {
    if (first + thread_index() < slice_size()) {
      const uint col = slice_start() + first + thread_index();
      const uint score = Word(element_at(args.scores, first_query(), col)).value;
      const Key key = make_key(flip_if(args.largest == 0, score), col);
      if (key > bounds[0]) {
        keep(0, key);
      }
    }
    end_round(slice_size() - first <= thread_count());
  }
  write_lists(1);
}
