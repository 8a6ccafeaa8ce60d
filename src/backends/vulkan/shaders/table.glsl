// Finds the rows of `args.table`.
#ifndef NEARFIELD_TABLE_GLSL
#define NEARFIELD_TABLE_GLSL

layout(buffer_reference, scalar, buffer_reference_align = 8) readonly buffer Blocks {
  BlockView at[];
};

/// A vector, aligned and padded to pieces of 16 bytes.
struct Place {
  Address vector;
  uint norm;    ///< For a code, the term that it has as a target.
  float scale;  ///< For codes only.
};

uint pieces_per_row() { return ceil_div(args.table.dim, kCodes ? 16 : (kHalfRows ? 8 : 4)); }

/// Finds a row. Its norm is read only if `needs_norm`, as that costs one more cache miss.
Place locate(uint row, bool needs_norm) {
  Address vectors = args.table.first.vectors;
  Address norms = args.table.first.norms;
  uint64_t stride = args.table.first.stride;
  if (row >= args.table.first.rows) {
    Blocks blocks = Blocks(args.table.blocks);
    uint first = 1;
    for (uint last = args.table.block_count; last - first > 1;) {
      const uint middle = (first + last) / 2;
      const bool is_earlier = row < blocks.at[middle].first_row;
      first = is_earlier ? first : middle;
      last = is_earlier ? middle : last;
    }
    vectors = blocks.at[first].vectors;
    norms = blocks.at[first].norms;
    stride = blocks.at[first].stride;
    row -= blocks.at[first].first_row;
  }
  if (kCodes) {
    const vec2 factors = uintBitsToFloat(unpackUint2x32(LONG(norms, row)));
    precise const float term = -0.5 * factors.x * factors.x;
    return Place(vectors + row * stride, floatBitsToUint(term), factors.y);
  }
  return Place(vectors + row * stride, needs_norm ? WORD(norms, row) : 0, 0);
}

#endif
