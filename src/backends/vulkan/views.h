// The arguments of operations, as shaders take them.
#pragma once

#include <vector>

#include "backends/vulkan/commands.h"
#include "compute/device.h"

namespace nearfield::vulkan {

/// A table with the directory through which shaders find its blocks.
class Table final : public compute::RowTable {
 public:
  /// Uploads the directory on `queue`. Throws kInvalidArgument for a block that is not padded.
  Table(const compute::RowFormat& format, std::vector<compute::Block> blocks,
        compute::Allocator& allocator, compute::Queue& queue);

  [[nodiscard]] const TableView& view() const noexcept { return view_; }
  [[nodiscard]] std::size_t overhead() const noexcept override {
    return directory_.allocated() + centre_.allocated();
  }

 private:
  TableView view_{};
  compute::Buffer directory_;
  compute::Buffer centre_;
};

/// The downcast is safe: a device's operations only get tables that it made.
[[nodiscard]] const TableView& view_of(const compute::RowTable& table);
[[nodiscard]] ElementsView view_of(const compute::Matrix& matrix);
[[nodiscard]] ListsView view_of(const compute::RowLists& lists);
[[nodiscard]] GraphView view_of(const compute::Graph& graph);

[[nodiscard]] FilterView filter_of(const compute::ScanArgs& args);

/// Shaders read a query over and over, so queries in host memory are first copied to scratch,
/// unless memory is unified.
[[nodiscard]] QueriesView bring_queries(Commands& commands, compute::Workspace& workspace,
                                        const compute::ScanArgs& args);

/// `count` of the queries, from `first` on.
[[nodiscard]] QueriesView part_of(QueriesView queries, std::size_t first, std::size_t count);
[[nodiscard]] FilterView part_of(FilterView filter, std::size_t first);

/// For a shader that scores rows against queries or, if `among_rows`, against each other.
[[nodiscard]] Specialization for_scoring(const compute::RowFormat& format, bool among_rows = false);

/// The loop iterations that a thread usually takes to score its row, and how many more at worst.
[[nodiscard]] std::size_t usual_turns(const Commands& commands, const compute::RowFormat& format);
[[nodiscard]] std::size_t further_turns(const compute::RowFormat& format);

}  // namespace nearfield::vulkan
