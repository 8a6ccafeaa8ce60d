// Trains the codebook with which rows are quantized, and says when it needs training again.
#pragma once

#include <cstddef>
#include <memory>

#include "compute/device.h"
#include "index/quantize/sample.h"

namespace nearfield::index {

/// A codebook that was trained on this many rows is *final*, unless they were nearly all copies.
/// Only drift in the rows replaces a final codebook.
inline constexpr std::size_t kEnoughToTrain = 8192;
[[nodiscard]] bool is_enough_to_train(std::size_t rows) noexcept;
/// Overrides kEnoughToTrain, for tests.
void set_enough_to_train(std::size_t rows) noexcept;

/// Trains on a sample, which may be empty. The result depends only on the sample and on the
/// rounding of `device`, which runs k-means. If the corpus `drops_originals` now, the codebook is
/// final whatever the rows are like, and rows that codes alone cannot rank are refused.
[[nodiscard]] std::shared_ptr<const compute::Codebook> train_codebook(compute::Device& device,
                                                                      compute::RowFormat format,
                                                                      const Sample& sample,
                                                                      bool drops_originals,
                                                                      Cancellation& cancellation);

/// A legacy file does not hold its codebook's stretch. Computes it again, from the sample that
/// trained it.
[[nodiscard]] std::shared_ptr<const compute::Codebook> with_stretch(
    const compute::RowFormat& format, const Sample& sample);

/// Whether a codebook that is not final saw too few rows for a corpus of `rows`.
[[nodiscard]] bool is_outgrown(const compute::Codebook& codebook, std::size_t rows) noexcept;

/// Whether to test for drift as a corpus grows from `before` rows to `after`: when it reaches 2, 4,
/// 8... times the rows that its final codebook was trained on.
[[nodiscard]] bool is_due_for_drift_test(const compute::Codebook& codebook, std::size_t before,
                                         std::size_t after) noexcept;

/// Whether the sample's mean is so far from the codebook's centre that new codes would be better.
[[nodiscard]] bool has_drifted(const compute::RowFormat& format, const Sample& sample);

}  // namespace nearfield::index
