// Quantizes vectors into codes and targets (see codes.h), and decodes codes, for every back end
// that runs C++.
//
// A *team* of threads works on one vector, in `width` floats of scratch. It has `lane()` and
// `size()`, and the collectives `sum(x)`, `max(x)` and `sync()`, which all of its lanes call
// together.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "compute/codes.h"

namespace nearfield::compute {

/// A team of one thread.
struct SingleThread {
  [[nodiscard]] static constexpr std::uint32_t lane() { return 0; }
  [[nodiscard]] static constexpr std::uint32_t size() { return 1; }
  template <class T>
  [[nodiscard]] static T sum(T value) {
    return value;
  }
  [[nodiscard]] static std::uint32_t max(std::uint32_t value) { return value; }
  static void sync() {}
};

/// Rounds to the nearest integer in [-largest, largest]. Even NaN gives an integer in that range.
NEARFIELD_PORTABLE std::int32_t round_value(float value, std::int32_t largest = kLargestValue) {
  const auto limit = static_cast<float>(largest);
  const float below = value < limit ? value : limit;
  const float within = below > -limit ? below : -limit;
  return static_cast<std::int32_t>(within + copysignf(0.5F, within));
}

template <class Team>
class Quantizer {
 public:
  NEARFIELD_PORTABLE Quantizer(const CodeView& code, float* scratch)
      : code_(code), width_(code.width), work_(scratch) {}

  /// Puts a row's stretched residual into the scratch, divided by its largest magnitude, and
  /// returns that magnitude.
  [[nodiscard]] NEARFIELD_PORTABLE float load_row(const float* vector) const {
    const float unit = load_residual(vector, true);
    return unit * stretch(code_.stretch);
  }

  /// Writes a row's int8 or bit code, padding included.
  NEARFIELD_PORTABLE Factors encode_row(const float* vector, std::byte* code) const {
    if (code_.metric == Metric::kHamming) {
      write_bytes(vector, code);
      return hamming_factors();
    }
    const float unit = load_row(vector);
    if (code_.kind == Storage::kInt8) {
      const float scale = unit / kLargestValue;
      const float squares =
          write_values(code, [](float value) { return round_value(kLargestValue * value); });
      return {.length = scale * sqrtf(squares), .scale = scale};
    }
    rotate();
    write_bits(code, [&](std::uint32_t slot) { return work_[slot] >= 0; });
    const float squares = sum_of([](float value) { return value * value; });
    const float sizes = sum_of([](float value) { return fabsf(value); });
    return {.length = unit * sqrtf(squares), .scale = sizes > 0 ? unit * (squares / sizes) : 0};
  }

  /// The first step of pq: writes the int8 values that the centroids will approximate, and returns
  /// the residual's length.
  NEARFIELD_PORTABLE float round_row(const float* vector,
                                     std::byte* values) const {  // NOLINT(*-nodiscard)
    const float unit = load_row(vector);
    const float length = sqrtf(sum_of([](float value) { return value * value; }));
    const float gain = length > 0 ? code_.gain / length : 0;
    write_values(values, [&](float value) { return round_value(gain * value); });
    return unit * length;
  }

  /// The last step of pq: computes the Factors of a code that has been written.
  [[nodiscard]] NEARFIELD_PORTABLE Factors measure_code(const std::byte* code, float length) const {
    Team::sync();
    std::int32_t squares = 0;
    for (std::uint32_t word = Team::lane(); word < code_.words(); word += Team::size()) {
      const std::uint32_t values = code_.expand(code, word);
      squares = add_product(values, values, squares);
    }
    squares = Team::sum(squares);
    return squares > 0 ? Factors{length, length / sqrtf(static_cast<float>(squares))} : Factors{};
  }

  /// Writes a query's target, except for its TargetTerms, which are returned.
  NEARFIELD_PORTABLE TargetTerms encode_query(const float* vector, std::byte* target) const {
    std::byte* values = target + sizeof(TargetTerms);
    if (code_.metric == Metric::kHamming) {
      std::byte* plane = values + width_;
      write_bytes(vector, plane);
      for_slots([&](std::uint32_t slot) {
        values[slot] = static_cast<std::byte>(value_in(code_.expand(plane, slot / 4), slot % 4));
      });
      return code_.hamming_terms();
    }
    // Under dot, the ranking must not depend on a query's length, so the centre is not subtracted.
    const bool is_dot = code_.metric == Metric::kDot;
    const float unit = load_residual(vector, !is_dot);
    const float with_centre = is_dot ? product_with_centre() : 0;
    const float shrunk = stretch(1 / code_.stretch);
    float scale = 1.0F / kLargestValue;
    float squares = 0;
    if (code_.kind == Storage::kBit) {
      rotate();
      scale = normalize() / kLargestPlanarValue;
      squares = write_values(values,
                             [](float value) { return 2 * level_of(value) - kLargestPlanarValue; });
      for (std::uint32_t plane = 0; plane < kPlanes; ++plane) {
        write_bits(values + width_ + plane * (width_ / 8),
                   [&](std::uint32_t slot) { return (level_of(work_[slot]) >> plane & 1) != 0; });
      }
    } else {
      squares =
          write_values(values, [](float value) { return round_value(kLargestValue * value); });
    }
    scale = finite(scale * shrunk * unit);
    return {scale, finite(is_dot ? with_centre * unit : -0.5F * scale * scale * squares)};
  }

  /// Writes the `dim` floats that a code stands for.
  NEARFIELD_PORTABLE void decode_row(const std::byte* code, Factors factors, float* vector) const {
    if (code_.metric == Metric::kHamming) {
      for (std::uint32_t col = Team::lane(); col < code_.dim; col += Team::size()) {
        vector[col] = static_cast<std::uint8_t>(code[col]);
      }
      return;
    }
    Team::sync();
    for_slots([&](std::uint32_t slot) {
      work_[slot] = static_cast<float>(value_in(code_.expand(code, slot / 4), slot % 4));
    });
    Team::sync();
    if (code_.kind == Storage::kBit) {
      rotate_back();
    }
    const float scale = code_.decoding_scale(factors) * stretch(1 / code_.stretch);
    for_slots([&](std::uint32_t slot) {
      if (const std::uint32_t col = code_.column(slot); col < code_.dim) {
        vector[col] = code_.centre(slot) + scale * work_[slot];
      }
    });
    Team::sync();
  }

 private:
  static constexpr std::uint32_t kRounds = 4;

  template <class Visit>
  NEARFIELD_PORTABLE void for_slots(Visit visit) const {
    for (std::size_t slot = Team::lane(); slot < width_; slot += Team::size()) {
      visit(static_cast<std::uint32_t>(slot));
    }
  }

  template <class Term>
  [[nodiscard]] NEARFIELD_PORTABLE float sum_of(Term term) const {
    float sum = 0;
    for_slots([&](std::uint32_t slot) { sum += term(work_[slot]); });
    return Team::sum(sum);
  }

  [[nodiscard]] NEARFIELD_PORTABLE float product_with_centre() const {
    float sum = 0;
    for_slots([&](std::uint32_t slot) { sum += work_[slot] * code_.centre(slot); });
    return Team::sum(sum);
  }

  [[nodiscard]] NEARFIELD_PORTABLE static float finite(float value) {
    return fmaxf(-0x1p126F, fminf(value, 0x1p126F));
  }

  /// Quantizes a value in [-1, 1] to four bits: 0 stands for -15, 1 for -13, and so on up to 15.
  [[nodiscard]] NEARFIELD_PORTABLE static std::int32_t level_of(float value) {
    return round_value(0.5F * kLargestPlanarValue * (value + 1), kLargestPlanarValue);
  }

  /// Scales the scratch so that its largest magnitude is 1, and returns the former largest.
  NEARFIELD_PORTABLE float normalize() const {  // NOLINT(*-nodiscard)
    std::uint32_t most = 0;  // Non-negative floats are ordered as their bits are.
    for_slots([&](std::uint32_t slot) {
      const std::uint32_t bits = bits_as<std::uint32_t>(work_[slot]) & 0x7FFF'FFFFU;
      most = bits > most ? bits : most;
    });
    const auto largest = bits_as<float>(Team::max(most));
    const float factor = largest >= 0x1p-120F ? 1 / largest : 0;
    for_slots([&](std::uint32_t slot) { work_[slot] *= factor; });
    Team::sync();
    return factor > 0 ? largest : 0;
  }

  /// Loads a vector into the scratch, minus the centre if `is_centred`, and returns normalize().
  [[nodiscard]] NEARFIELD_PORTABLE float load_residual(const float* vector, bool is_centred) const {
    Team::sync();
    const float share = is_centred ? 1 : 0;
    if (code_.kind != Storage::kPq || 4 * code_.subspace_words * code_.subspaces == code_.dim) {
      const std::size_t dim = code_.dim;
      std::size_t slot = Team::lane();
      for (; slot < dim; slot += Team::size()) {
        work_[slot] = vector[slot] - share * bits_as<float>(code_.book[slot]);
      }
      for (; slot < width_; slot += Team::size()) {
        work_[slot] = 0;
      }
    } else {
      for_slots([&](std::uint32_t slot) {
        const std::uint32_t col = code_.column(slot);
        work_[slot] = col < code_.dim ? vector[col] - share * code_.centre(slot) : 0;
      });
    }
    return normalize();
  }

  /// Multiplies the scratch's component along the centre by `factor`, and returns normalize().
  [[nodiscard]] NEARFIELD_PORTABLE float stretch(float factor) const {
    if (factor == 1) {
      return 1;
    }
    const float share = (factor - 1) * product_with_centre() / code_.centre_squares;
    for_slots([&](std::uint32_t slot) { work_[slot] += share * code_.centre(slot); });
    return normalize();
  }

  /// Rounds the scratch into `values`, and returns the sum of their squares.
  template <class Round>
  NEARFIELD_PORTABLE float write_values(std::byte* values, Round round) const {
    std::int32_t squares = 0;
    const float* work = work_;
    const std::size_t width = width_;
    for (std::size_t slot = Team::lane(); slot < width; slot += Team::size()) {
      const std::int32_t value = round(work[slot]);
      values[slot] = static_cast<std::byte>(value);
      squares += value * value;
    }
    Team::sync();
    return static_cast<float>(Team::sum(squares));
  }

  /// Writes the packed bits that a vector holds under Hamming, padded with zeros.
  NEARFIELD_PORTABLE void write_bytes(const float* vector, std::byte* bits) const {
    for (std::uint32_t col = Team::lane(); col < width_ / 8; col += Team::size()) {
      bits[col] = static_cast<std::byte>(col < code_.dim ? round_value(vector[col], 255) : 0);
    }
    Team::sync();
  }

  template <class IsSet>
  NEARFIELD_PORTABLE void write_bits(std::byte* bits, IsSet is_set) const {
    for (std::uint32_t index = Team::lane(); index < width_ / 8; index += Team::size()) {
      std::uint32_t byte = 0;
      for (std::uint32_t bit = 0; bit < 8; ++bit) {
        byte |= is_set(8 * index + bit) ? 1U << bit : 0;
      }
      bits[index] = static_cast<std::byte>(byte);
    }
  }

  // The random rotation alternates random signs and Walsh-Hadamard transforms of 128 values: of
  // adjacent ones in the even rounds, and of evenly spread ones in the odd rounds. Each of those
  // steps is its own inverse. Do not change it: the codes in saved files depend on every detail.
  NEARFIELD_PORTABLE void rotate() const {
    for (std::uint32_t round = 0; round < kRounds; ++round) {
      flip_signs(round);
      transform(round);
    }
  }

  NEARFIELD_PORTABLE void rotate_back() const {
    for (std::uint32_t round = kRounds; round-- > 0;) {
      transform(round);
      flip_signs(round);
    }
  }

  /// Also divides by sqrt(128), so that the transform preserves lengths.
  NEARFIELD_PORTABLE void flip_signs(std::uint32_t round) const {
    constexpr float kOverRoot128 = 0.088388347648F;
    for_slots([&](std::uint32_t slot) {
      std::uint32_t hash = (slot * kRounds + round + 1) * 0x9E37'79B1U;
      hash = (hash ^ hash >> 15) * 0x85EB'CA6BU;
      hash = (hash ^ hash >> 13) * 0xC2B2'AE35U;
      work_[slot] *= hash >> 31 != 0 ? -kOverRoot128 : kOverRoot128;
    });
    Team::sync();
  }

  NEARFIELD_PORTABLE void transform(std::uint32_t round) const {
    const std::uint32_t least = round % 2 == 0 ? 1 : width_ / 128;
    for (std::uint32_t stride = least; stride < 128 * least; stride *= 2) {
      const auto mix = [&](std::size_t first) {
        const float left = work_[first];
        const float right = work_[first + stride];
        work_[first] = left + right;
        work_[first + stride] = left - right;
      };
      if constexpr (Team::size() == 1) {  // A nested loop saves a division for each pair.
        for (std::size_t start = 0; start < width_; start += 2 * std::size_t{stride}) {
          for (std::size_t first = start; first < start + stride; ++first) {
            mix(first);
          }
        }
      } else {
        for (std::uint32_t pair = Team::lane(); pair < width_ / 2; pair += Team::size()) {
          mix(2 * pair - pair % stride);
        }
      }
      Team::sync();
    }
  }

  const CodeView& code_;
  std::uint32_t width_;
  float* work_;
};

}  // namespace nearfield::compute
