#version 460
// A thread sets or clears the bit of one row number, or the bits of one word.
#define ARGUMENTS MaskArguments
#include "prelude.glsl"

#include "elements.glsl"
#include "floats.glsl"

void change(uint word, uint bits) {
  if (args.value != 0) {
    atomicOr(args.bits.at[word], bits);
  } else {
    atomicAnd(args.bits.at[word], ~bits);
  }
}

uint word_of_flags(uint word) {
  uint bits = 0;
  for (uint bit = 0; bit < min(32, args.row_count - 32 * word); ++bit) {
    bits |= uint(load_bits(element_at(args.source, 0, 32 * word + bit), kU8) != 0) << bit;
  }
  return bits;
}

void run() {
  const uint64_t item = global_index();
  if (item >= args.items) {
    return;
  }
  if (args.kind != kRowNumbers) {
    const uint word = uint(item);
    change(word, args.kind == kFlags ? word_of_flags(word)
                                     : Word(element_at(args.source, 0, word)).value);
    return;
  }
  const int64_t row = integer_at(args.source, item);
  if (row >= 0 && row < args.row_count) {
    change(uint(row) / 32, 1u << uint(row) % 32);
  } else if (row != -1 && args.call_status != 0) {
    Word(args.call_status).value = uint(kStatusBadRowNumber);
  }
}
