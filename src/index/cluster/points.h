#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "compute/operations.h"
#include "nearfield/search.h"
#include "runtime/call.h"

namespace nearfield::index {

/// The rows that k-means clusters. They are kept on a device, which finds their nearest centroids,
/// and on the host, which averages them. The caller's array is one of the two, and is not copied.
class Points {
 public:
  /// Is told that `found` is complete for the rows from `first` up to `end`.
  using Found = std::function<void(const Neighbors& found, std::size_t first, std::size_t end)>;

  /// `call` and `vectors` must outlive this. Throws kInvalidArgument, naming the first bad row.
  Points(runtime::Call& call, compute::RowFormat format, const MatrixView& vectors);

  [[nodiscard]] std::size_t size() const noexcept { return on_host_.rows; }
  [[nodiscard]] std::size_t dim() const noexcept { return on_host_.cols; }
  [[nodiscard]] bool is_spherical() const noexcept { return format_.metric != Metric::kEuclidean; }

  /// A copy of some of the rows.
  [[nodiscard]] Points subset(std::span<const std::size_t> rows) const;

  /// Finds each row's k nearest centroids: of all, or of those in its shortlist. Shortlists have
  /// equal lengths, and each is ascending. The results are on the host. A GPU goes on to later rows
  /// while `on_found` runs.
  Neighbors nearest(std::span<const float> centroids, std::size_t k,
                    std::span<const std::uint32_t> shortlists = {},
                    const Found& on_found = {}) const;

  /// What a row adds to the inertia if its centroid has this score.
  [[nodiscard]] double cost(std::size_t row, float score) const noexcept;

  /// Adds a row to the sum of a cluster. `sum` and `scratch` have dim() elements.
  void add_to(double* sum, std::size_t row, float* scratch) const;

  /// Writes the centroid of a cluster that has only this row.
  void write_centroid(std::size_t row, float* centroid) const;

 private:
  void check_and_take_norms();
  [[nodiscard]] compute::Matrix upload() const;

  runtime::Call& call_;
  compute::RowFormat format_;
  MatrixView on_host_;
  compute::Matrix on_device_;
  std::vector<float> norms_;
};

}  // namespace nearfield::index
