#pragma once

#include <cstddef>
#include <optional>

#include "nearfield/matrix_view.h"
#include "nearfield/search.h"
#include "nearfield/types.h"

namespace nearfield {

struct TopkOptions {
  bool largest = true;
  Output output = Output::kAuto;
  const Neighbors* out = nullptr;
  std::optional<Stream> stream{};
  Timeout timeout{};
  Interrupt interrupt{};
};

/// The k best columns of each row of a float32 matrix, which is read in place, on the device
/// where it is. NaN and the worst infinity count as absent; among equals the lower column wins.
Neighbors topk(const MatrixView& scores, std::size_t k, const TopkOptions& options = {});

}  // namespace nearfield
