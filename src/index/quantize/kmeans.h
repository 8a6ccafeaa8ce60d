#pragma once

#include "compute/row_table.h"
#include "index/quantize/sample.h"
#include "runtime/call.h"

namespace nearfield::index {

/// Learns the product quantizer's centroids by k-means. `book` is the format's codebook, with its
/// centre and gain set, and the sample is not empty. Spare centroids are scattered at random, to
/// serve later rows that are unlike the sample. With `keeps_zero` a centroid at zero stays there,
/// so that the centre itself has a code.
void learn_centroids(runtime::Call& call, const compute::RowFormat& format, compute::Codebook& book,
                     const Sample& sample, bool keeps_zero);

}  // namespace nearfield::index
