#pragma once

#include <cstddef>
#include <memory>

#include "compute/device.h"
#include "index/sample.h"

namespace nearfield::index {

/// A codebook that is trained on this many rows is final, unless they are nearly all copies.
inline constexpr std::size_t kEnoughToTrain = 8192;
[[nodiscard]] bool is_enough_to_train(std::size_t rows) noexcept;
/// Changes that number. For tests.
void set_enough_to_train(std::size_t rows) noexcept;

/// Learns from a sample, which may be empty. The outcome depends on the sample alone, but for the
/// rounding of `device`, which finds the centroids. If the corpus `drops_originals` now, the
/// codebook is final whatever the rows are like, and rows that codes alone cannot rank are refused.
[[nodiscard]] std::shared_ptr<const compute::Codebook> train_codebook(compute::Device& device,
                                                                      compute::RowFormat format,
                                                                      const Sample& sample,
                                                                      bool drops_originals,
                                                                      Cancellation& cancellation);

/// Completes a codebook from a file, which has no stretch, given the sample that trained it.
[[nodiscard]] std::shared_ptr<const compute::Codebook> with_stretch(
    const compute::RowFormat& format, const Sample& sample);

/// Whether the sample's mean is so far from the codebook's centre that new codes would be better.
[[nodiscard]] bool has_drifted(const compute::RowFormat& format, const Sample& sample);

}  // namespace nearfield::index
