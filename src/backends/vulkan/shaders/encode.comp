#version 460
// A team checks, converts and measures one row, as compute/encoding.h says.
#define ARGUMENTS EncodeArguments
#include "prelude.glsl"

#include "elements.glsl"
#include "floats.glsl"
#include "lengths.glsl"

const uint kHalfOverflow = 0x477FF000;  // 65,520
const uint kSmallestNormalHalf = (127 - 14) << 23;

uint defect_for(uint largest) {
  if (largest >= kInfinity) {
    return kNotFinite;
  }
  if (args.reject_zero != 0 && largest == 0) {
    return kZero;
  }
  if (args.reject_tiny != 0 && largest != 0 && largest < kSmallestNormalHalf) {
    return kTooSmall;
  }
  if (largest >= floatBitsToUint(args.code_limit)) {
    return kTooLargeToCompress;
  }
  return kHalfRows && args.normalize == 0 && largest >= kHalfOverflow ? kTooLarge : 0;
}

/// Returns the values as they are stored. It writes nothing unless there is a `vector`.
uvec4 store_quad(Address vector, uint quad, uvec4 bits) {
  if (!kHalfRows) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      if (vector != 0) {
        WORD(vector, 4 * quad + i) = bits[i];
      }
    }
    return bits;
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) { bits[i] = round_to_half(bits[i]); }
  if (vector != 0) {
    WORD(vector, 2 * quad) = bits.x | bits.y << 16;
    WORD(vector, 2 * quad + 1) = bits.z | bits.w << 16;
  }
  return widen_halves(bits);
}

void run() {
  // Spare teams repeat the last row, to take part in the shuffles, and write nothing.
  const bool has_row = global_index() / kTeam < args.source.rows;
  const uint row = uint(min(global_index() / kTeam, args.source.rows - 1));
  const Values values = Values(element_at(args.source, row, 0), args.source.col_stride, kSourceType,
                               uint(args.source.cols));
  const uint largest = find_largest(values);
  const uint defect = defect_for(largest);

  Scale scale;
  if (args.normalize != 0) {
    scale = unit_scale(values, largest);
  }
  const Address vector =
      has_row && args.vectors != 0 ? args.vectors + uint64_t(row) * args.stride : 0;
  const uint quads = max(ceil_div(values.dim, 4), args.stride / (kHalfRows ? 8 : 16));
  Squares squares = no_squares(args.normalize != 0 ? floatBitsToUint(1.0) : largest);
  for (uint quad = lane_index(); quad < quads; quad += kTeam) {
    uvec4 bits = load_quad(values, quad);
    if (args.normalize != 0) {
      bits = apply(scale, bits);
    }
    add_squares(squares, store_quad(vector, quad, defect == 0 ? bits : uvec4(0)));
  }
  gather_squares(squares);

  if (has_row && lane_index() == 0) {
    WORD(args.norms, row) = defect == 0 ? length_of(squares) : kNaN;
    if (args.status != 0) {
      WORD(args.status, row) = uint(defect == 0 ? kStatusOk : kStatusBadQuery);
    }
    if (defect != 0 && Address(args.first_defect) != 0) {
      atomicMin(args.first_defect.at[0], row << 3 | defect);
    }
  }
}
