// The refusals that several calls share. Each throws kInvalidArgument.
#pragma once

#include <cstddef>
#include <cstdint>

#include "compute/encoding.h"
#include "compute/row_table.h"
#include "nearfield/matrix_view.h"
#include "nearfield/profile.h"

namespace nearfield::index {

/// That the view can be read at all. `name` is the argument's.
void check_view(const MatrixView& view, const char* name);

void check_dim(std::size_t dim);
[[nodiscard]] compute::RowFormat checked_format(Metric metric, Storage storage, std::size_t dim);
void check_row_count(std::size_t rows);

/// That vectors have their holder's dimension. `noun` is "row" or "query", and the view's first one
/// has the number `first`.
void check_vectors(const MatrixView& view, std::size_t dim, const char* noun,
                   std::uint64_t first = 0, const char* holder = "corpus");

/// That the view holds integers and, if it is on the host, that each is -1 or below `row_count`.
void check_row_numbers(const MatrixView& view, std::size_t row_count, const char* name);

/// That k is at least 1, and that the results are within the limit.
void check_k(std::size_t k, std::size_t queries);

void check_config(const ScanConfig& config);

/// Throws for the bad row in `word`, if there is one.
void check_fault(compute::FaultWord word, const char* noun);

}  // namespace nearfield::index
