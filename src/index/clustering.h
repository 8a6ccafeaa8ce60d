#pragma once

#include "compute/row_table.h"
#include "index/sample.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Learns the centroids of `book`, which is the format's codebook and has its centre and its gain.
/// The sample must have rows. Centroids that it has no use for are scattered, for the sake of rows
/// unlike it. With `keeps_zero`, one at zero stays: a code of only those stands for the centre.
void learn_centroids(runtime::Call& call, const compute::RowFormat& format, compute::Codebook& book,
                     const Sample& sample, bool keeps_zero);

}  // namespace nearfield::index
