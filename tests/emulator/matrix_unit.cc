#include "emulator/matrix_unit.h"

#include <bit>
#include <cstring>

#include "base/half.h"
#include "compute/codes.h"

namespace nearfield::emulator {
namespace {

/// The values in one word. A float32 is followed by a zero.
struct Pair {
  float low;
  float high;
};

/// What one lane holds of the operands. Four lanes in a row hold two left rows and a right row.
struct Fragments {
  std::array<Pair, 4> left;
  std::array<Pair, 2> right;
};

Pair unpack(std::uint32_t word, bool are_halves) {
  if (are_halves) {
    return {to_float(Half{static_cast<std::uint16_t>(word)}),
            to_float(Half{static_cast<std::uint16_t>(word >> 16)})};
  }
  return {std::bit_cast<float>(word & 0xFFFF'E000U), 0};
}

double product(Pair left, Pair right) {
  return double{left.low} * right.low + double{left.high} * right.high;
}

float truncated(double value) {
  constexpr std::uint64_t kBitsBeyondFloat = (std::uint64_t{1} << 29) - 1;
  return static_cast<float>(
      std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) & ~kBitsBeyondFloat));
}

}  // namespace

Words load_matrices(Words row, Site site) {
  const Parcel* rows = exchange(&row, sizeof(row), site);
  const unsigned lane = position.thread % 32;
  Words fragments{};
  for (unsigned matrix = 0; matrix < 4; ++matrix) {
    std::memcpy(&fragments[matrix], &rows[8 * matrix + lane / 4][lane % 4 * sizeof(std::uint32_t)],
                sizeof(std::uint32_t));
  }
  return fragments;
}

void multiply_add(std::span<float, 4> sums, std::span<const std::uint32_t, 4> left,
                  std::uint32_t right_first, std::uint32_t right_second, bool are_halves,
                  Site site) {
  const Fragments own{.left = {unpack(left[0], are_halves), unpack(left[1], are_halves),
                               unpack(left[2], are_halves), unpack(left[3], are_halves)},
                      .right = {unpack(right_first, are_halves), unpack(right_second, are_halves)}};
  const Parcel* lanes = exchange(&own, sizeof(own), site);
  const unsigned lane = position.thread % 32;

  // Sum i is of left row lane / 4 + 8 * (i / 2) and right row 2 * (lane % 4) + i % 2.
  for (unsigned i = 0; i < 4; ++i) {
    double sum = sums[i];
    for (unsigned word = 0; word < 4; ++word) {
      const auto of_left = std::bit_cast<Fragments>(lanes[lane / 4 * 4 + word]).left;
      const auto of_right =
          std::bit_cast<Fragments>(lanes[(2 * (lane % 4) + i % 2) * 4 + word]).right;
      sum += product(of_left[i / 2], of_right[0]) + product(of_left[i / 2 + 2], of_right[1]);
    }
    sums[i] = truncated(sum);
  }
}

void multiply_bytes(std::span<std::int32_t, 4> sums, std::span<const std::uint32_t, 4> left,
                    std::uint32_t right_first, std::uint32_t right_second, Site site) {
  const std::array own{left[0], left[1], left[2], left[3], right_first, right_second};
  const Parcel* lanes = exchange(&own, sizeof(own), site);
  const unsigned lane = position.thread % 32;
  for (unsigned i = 0; i < 4; ++i) {
    for (unsigned word = 0; word < 4; ++word) {
      const Parcel& of_left = lanes[lane / 4 * 4 + word];
      const Parcel& of_right = lanes[(2 * (lane % 4) + i % 2) * 4 + word];
      for (unsigned half = 0; half < 2; ++half) {
        sums[i] = compute::add_product(compute::word_at(&of_left, i / 2 + 2 * half),
                                       compute::word_at(&of_right, 4 + half), sums[i]);
      }
    }
  }
}

}  // namespace nearfield::emulator
