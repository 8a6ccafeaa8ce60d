#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "compute/device.h"

namespace nearfield::index {

/// A codebook that is trained on this many rows is final, unless they are nearly all copies.
inline constexpr std::size_t kEnoughToTrain = 8192;
[[nodiscard]] bool is_enough_to_train(std::size_t rows) noexcept;
/// Changes that number. For tests.
void set_enough_to_train(std::size_t rows) noexcept;

/// Learns from an even sample of `rows`, which may be anywhere, may be none, and may be bad. The
/// outcome depends on the rows alone, but for the rounding of `device`, which finds the centroids.
/// With `is_last_chance` it is final, whatever the rows are like.
[[nodiscard]] std::shared_ptr<const compute::Codebook> train_codebook(
    compute::Device& device, compute::RowFormat format, std::span<const MatrixView> rows,
    bool is_last_chance, std::optional<Stream> stream, Cancellation& cancellation);

}  // namespace nearfield::index
