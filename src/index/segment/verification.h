// The originals in a mapped file are verified when they are first read, and not when the file is
// opened. A Placement verifies all of them before it hands them out, unless the caller says that it
// only looks rows up, and so calls these functions for those. Other rows need none of this.
//
// Each function throws kStorageError if a row is damaged, and skips numbers that name no row.
#pragma once

#include <cstddef>

#include "index/segment/segment.h"
#include "nearfield/corpus.h"

namespace nearfield::index {

/// Verifies the rows from `first` up to `last`.
void verify_rows(const Segment& segment, Cancellation& cancellation, std::size_t first = 0,
                 std::size_t last = kMaxRows);

/// Verifies the rows whose numbers are in an array on the host.
void verify_rows(const Segment& segment, Cancellation& cancellation, const MatrixView& numbers);

/// Verifies the rows that a scan reads. Its lists must have been made.
void verify_rows(const Segment& segment, Cancellation& cancellation, const compute::ScanArgs& scan);

}  // namespace nearfield::index
