#version 460
// One thread merges the first bad row that `encode` found into the 64-bit DefectWord, which
// `encode` cannot do with 32-bit atomics.
#define ARGUMENTS DefectArguments
#include "prelude.glsl"

void run() {
  const uint found = Word(args.found).value;
  if (global_index() == 0 && found != ~0u) {
    const uint64_t word = (args.first_row + (found >> 3)) << 8 | (found & 7);
    Long(args.word).value = min(Long(args.word).value, word);
  }
}
