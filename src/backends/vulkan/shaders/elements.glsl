// Reads elements of kSourceType, as base/elements.h does.
#ifndef NEARFIELD_ELEMENTS_GLSL
#define NEARFIELD_ELEMENTS_GLSL

#include "floats.glsl"

bool is_integer(uint type) { return type >= kI8 && type <= kU64; }

uint size_of(uint type) {
  return is_integer(type) ? 1u << (type - kI8) % 4
                          : (type == kBool ? 1 : (type <= kBF16 ? 2 : (type == kF32 ? 4 : 8)));
}

/// A small element is cut out of its word.
uint64_t load_bits(Address address, uint type) {
  if (size_of(type) == 8) {
    return Long(address).value;
  }
  const uint word = Word(address & ~uint64_t(3)).value;
  return bitfieldExtract(word, 8 * int(uint(address) & 3), 8 * int(size_of(type)));
}

/// Values above the range of int64 saturate.
int64_t load_integer(Address address, uint type) {
  const uint64_t bits = load_bits(address, type);
  const uint spare = 64 - 8 * size_of(type);
  if (type == kBool) {
    return int64_t(bits != 0);
  }
  return type <= kI64 ? int64_t(bits << spare) >> spare : int64_t(min(bits, ~uint64_t(0) >> 1));
}

uint narrow_double(uint64_t bits) {
  const int biased = int(high_word(bits) >> 20 & 0x7FF);
  const uint64_t one = uint64_t(1) << 52;
  const uint64_t digits = biased != 0 ? bits & (one - 1) | one : 0;
  return high_word(bits) & kSign | round_to_float(digits, biased - 1075);
}

/// The bits of an element, rounded to float32. NaN may become infinity.
uint load_float(Address address, uint type) {
  const uint64_t bits = load_bits(address, type);
  if (type == kF32 || type == kBF16) {
    return uint(bits) << (type == kF32 ? 0 : 16);
  }
  if (type == kF16) {
    return widen_halves(uvec4(bits)).x;
  }
  if (type == kF64) {
    return narrow_double(bits);
  }
  const int64_t value = type == kU64 ? 0 : load_integer(address, type);
  return (value < 0 ? kSign : 0) | round_to_float(type == kU64 ? bits : uint64_t(abs(value)), 0);
}

Address element_at(ElementsView matrix, uint64_t row, uint64_t col) {
  return matrix.data +
         uint64_t(int64_t(row) * matrix.row_stride + int64_t(col) * matrix.col_stride);
}

/// The element at a row-major index.
int64_t integer_at(ElementsView matrix, uint64_t index) {
  const uint64_t row = matrix.rows == 1 ? 0 : (matrix.cols == 1 ? index : index / matrix.cols);
  return load_integer(element_at(matrix, row, index - row * matrix.cols), kSourceType);
}

#endif
