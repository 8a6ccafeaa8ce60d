#include "index/segment/verification.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/elements.h"
#include "base/parallel.h"

namespace nearfield::index {
namespace {

/// The rows that are yet to be verified, as tasks for several threads.
class UnverifiedRows {
 public:
  explicit UnverifiedRows(const Segment& segment) : segment_(segment) {}

  void add(std::uint64_t row) {
    if (row >= segment_.rows) {
      return;
    }
    const std::vector<compute::Block>& views = segment_.table->blocks();
    const std::size_t index =
        std::ranges::upper_bound(views, row, {}, &compute::Block::first_row) - views.begin() - 1;
    const std::size_t offset = row - views[index].first_row;
    if (!segment_.blocks[index].is_verified(offset)) {
      tasks_.push_back({&segment_.blocks[index], offset, offset + 1});
    }
  }

  void add(std::size_t first, std::size_t last) {
    constexpr std::size_t kTaskBytes = std::size_t{512} << 10;
    const std::size_t step = ceil_div(kTaskBytes, segment_.format.padded_bytes());
    std::size_t start = 0;
    for (const Block& block : segment_.blocks) {
      const std::size_t end = std::min(last, start + block.rows());
      for (std::size_t row = std::max(first, start); row < end && !block.is_verified();
           row += step) {
        tasks_.push_back({&block, row - start, std::min(row + step, end) - start});
      }
      start += block.rows();
    }
  }

  void verify(Cancellation& cancellation) const {
    parallel_for(tasks_.size(), thread_count(), cancellation,
                 [&](std::size_t task, std::size_t /*worker*/) {
                   tasks_[task].block->verify(tasks_[task].first, tasks_[task].last);
                 });
  }

 private:
  struct Task {
    const Block* block;
    std::size_t first;
    std::size_t last;
  };

  const Segment& segment_;
  std::vector<Task> tasks_;
};

}  // namespace

void verify_rows(const Segment& segment, Cancellation& cancellation, std::size_t first,
                 std::size_t last) {
  if (segment.needs_verifying) {
    UnverifiedRows rows(segment);
    rows.add(first, last);
    rows.verify(cancellation);
  }
}

void verify_rows(const Segment& segment, Cancellation& cancellation, const MatrixView& numbers) {
  if (segment.needs_verifying) {
    UnverifiedRows rows(segment);
    const Elements elements = elements_of(numbers);
    for (std::size_t i = 0; i < elements.size(); ++i) {
      rows.add(static_cast<std::uint64_t>(elements.integer(i)));
    }
    rows.verify(cancellation);
  }
}

void verify_rows(const Segment& segment, Cancellation& cancellation,
                 const compute::ScanArgs& scan) {
  if (!segment.needs_verifying) {
    return;
  }
  if (!scan.allow) {
    verify_rows(segment, cancellation);
    return;
  }
  UnverifiedRows rows(segment);
  const auto* starts = scan.allow.offsets.host<std::uint64_t>();
  const std::uint64_t* ends = scan.allow.ends();
  for (std::size_t query = 0; query < scan.queries.count; ++query) {
    // Queries that share a list are adjacent.
    if (query == 0 || starts[query] != starts[query - 1] || ends[query] != ends[query - 1]) {
      for (std::uint64_t place = starts[query]; place < ends[query]; ++place) {
        rows.add(scan.allow.rows.host<std::uint32_t>()[place]);
      }
    }
  }
  rows.verify(cancellation);
}

}  // namespace nearfield::index
