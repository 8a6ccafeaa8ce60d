#include "index/io/codebook_file.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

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
  bool is_sound = code.gain >= 0 && code.gain < 0x1p20F && code.stretch >= 1 &&
                  code.stretch <= (code.can_be_stretched() ? compute::kMostStretch : 1);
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

void write_codebook(store::FrameWriter& frames, const compute::Codebook& codebook) {
  const Description description{codebook.trained_rows, codebook.is_final ? 1U : 0U, codebook.gain};
  const store::Bytes words = std::as_bytes(std::span(codebook.words));
  frames.begin(store::FrameType::kCodebook, sizeof(description) + words.size() + sizeof(float));
  frames.write(store::bytes_of(description));
  frames.write(words);
  frames.write(store::bytes_of(codebook.stretch));
}

std::shared_ptr<const compute::Codebook> read_codebook(const store::Changes& changes,
                                                       const compute::RowFormat& format) {
  store::Payload payload = changes.read(store::FrameType::kCodebook);
  const std::size_t words = format.code_view().book_words();
  const std::size_t size = sizeof(Description) + words * sizeof(std::uint32_t);
  if (payload.size() != size && payload.size() != size + sizeof(float)) {
    changes.fail_as_damaged("its codebook is missing or has the wrong size");
  }
  const auto description = payload.read<Description>();
  const auto codebook = std::make_shared<compute::Codebook>(
      compute::Codebook{.trained_rows = description.trained_rows,
                        .is_final = description.is_final != 0,
                        .gain = description.gain});
  codebook->words.resize(words);
  payload.read(std::as_writable_bytes(std::span(codebook->words)));
  codebook->stretch = payload.at_end() ? 1 : payload.read<float>();

  compute::CodeView code = format.code_view(codebook->words.data());
  code.gain = codebook->gain;
  code.stretch = codebook->stretch;
  for (std::uint32_t slot = 0; slot < code.width; ++slot) {
    codebook->centre_squares += code.centre(slot) * code.centre(slot);
  }
  code.centre_squares = codebook->centre_squares;
  if (!is_possible(code)) {
    changes.fail_as_damaged("its codebook is impossible");
  }
  return codebook;
}

}  // namespace nearfield::index
