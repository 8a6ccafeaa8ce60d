#include "index/io/codebook_file.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "base/elements.h"
#include "compute/encoding.h"

namespace nearfield::index {
namespace {

struct Description {
  std::uint32_t trained_rows;
  std::uint32_t is_final;
  float gain;
};

/// A crafted file can have right checksums, so the values are checked too. Padding must be zero, or
/// products could overflow.
bool is_possible(const compute::CodeView& code) {
  bool is_sound = code.gain >= 0 && code.gain < 0x1p20F;
  for (std::uint32_t slot = 0; slot < code.width; ++slot) {
    const bool is_padding = code.column(slot) >= code.dim;
    is_sound &= is_padding ? code.centre(slot) == 0
                           : std::abs(code.centre(slot)) <= compute::kLargestCompressed;
    if (is_padding && code.kind == Storage::kPq) {
      is_sound &= std::ranges::all_of(
          std::span(code.centroids(slot / 4), compute::kCentroids),
          [&](std::uint32_t word) { return compute::value_in(word, slot % 4) == 0; });
    }
  }
  return is_sound;
}

}  // namespace

void write_codebook(store::Tables& tables, const compute::Codebook& codebook) {
  const Description description{codebook.trained_rows, codebook.is_final ? 1U : 0U, codebook.gain};
  const std::span words = std::as_bytes(std::span(codebook.words));
  std::vector<std::byte> bytes(sizeof(description) + words.size());
  std::memcpy(bytes.data(), &description, sizeof(description));
  std::ranges::copy(words, &bytes[sizeof(description)]);
  tables.write_codebook(bytes);
}

std::shared_ptr<const compute::Codebook> read_codebook(const store::Tables& tables,
                                                       const compute::RowFormat& format) {
  const std::vector<std::byte> bytes = tables.read_codebook();
  const std::size_t words = format.code_view().book_words();
  if (bytes.size() != sizeof(Description) + words * sizeof(std::uint32_t)) {
    tables.fail_as_damaged("its codebook is missing or has the wrong size");
  }
  const auto description = load_element<Description>(bytes.data());
  const auto codebook = std::make_shared<compute::Codebook>(
      compute::Codebook{.trained_rows = description.trained_rows,
                        .is_final = description.is_final != 0,
                        .gain = description.gain});
  codebook->words.resize(words);
  std::memcpy(codebook->words.data(), &bytes[sizeof(Description)], words * sizeof(std::uint32_t));

  compute::CodeView code = format.code_view(codebook->words.data());
  code.gain = codebook->gain;
  if (!is_possible(code)) {
    tables.fail_as_damaged("its codebook is impossible");
  }
  for (std::uint32_t slot = 0; slot < code.width; ++slot) {
    codebook->centre_squares += code.centre(slot) * code.centre(slot);
  }
  return codebook;
}

}  // namespace nearfield::index
