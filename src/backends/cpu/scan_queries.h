#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "compute/operations.h"
#include "nearfield/search.h"

namespace nearfield::cpu {

/// What a scan's arguments say about each of its queries.
class ScanQueries {
 public:
  explicit ScanQueries(const compute::ScanArgs& args)
      : args_(args), stride_(args.table->format().target_stride()) {}

  [[nodiscard]] std::int32_t status(std::size_t query) const noexcept {
    const std::int32_t own = args_.queries.status.address<std::int32_t>()[query];
    return own == kOk && args_.call_status ? *args_.call_status.address<std::int32_t>() : own;
  }
  [[nodiscard]] const float* vector(std::size_t query) const noexcept {
    return args_.queries.vectors.address<float>() + query * stride_;
  }
  [[nodiscard]] float norm(std::size_t query) const noexcept {
    return args_.queries.norms.address<float>()[query];
  }
  [[nodiscard]] std::span<const std::uint32_t> allowed(std::size_t query) const noexcept {
    return list_of(args_.allow, query);
  }
  [[nodiscard]] std::span<const std::uint32_t> excluded(std::size_t query) const noexcept {
    return list_of(args_.exclude, query);
  }

 private:
  [[nodiscard]] static std::span<const std::uint32_t> list_of(const compute::RowLists& lists,
                                                              std::size_t query) noexcept {
    if (!lists) {
      return {};
    }
    const std::uint32_t* rows = lists.rows.address<std::uint32_t>();
    return {rows + lists.offsets.address<std::uint64_t>()[query], rows + lists.ends()[query]};
  }

  const compute::ScanArgs& args_;
  std::size_t stride_;
};

}  // namespace nearfield::cpu
