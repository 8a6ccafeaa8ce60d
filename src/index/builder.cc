#include "index/builder.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "index/graph.h"
#include "index/layout.h"
#include "index/linking.h"
#include "index/repair.h"
#include "runtime/pressure.h"

namespace nearfield::index {

Builder::Builder(compute::Device& device, compute::RowFormat format, const detail::Snapshot* base,
                 std::size_t expected, Options options, Cancellation& cancellation)
    : device_(device),
      format_(std::move(format)),
      ingest_(format_, options.were_stored, options.is_for_codes),
      expected_(expected),
      options_(std::move(options)),
      cancellation_(cancellation) {
  if (base != nullptr) {
    stretches_ = base->stretches();
    ready_ = base->ready;
    base_rows_ = base->rows();
  }
}

Builder::~Builder() {
  // Otherwise each refused append would cost the next one a new block.
  if (borrowed_) {
    device_.synchronize();
    borrowed_->withdraw(borrowed_from_);
  }
}

std::size_t Builder::append(const MatrixView& vectors, std::size_t number) {
  struct Claim {
    compute::Block block;  ///< It ends with the claimed rows.
    std::uint32_t count;
  };
  std::vector<Claim> claims;
  for (std::size_t left = vectors.rows; left > 0;) {
    const std::uint32_t count = grow(left);
    if (count == 0) {
      break;
    }
    claims.push_back({stretches_.back().block, count});
    left -= count;
  }
  if (claims.empty()) {
    return 0;
  }

  runtime::Call call(device_, runtime::stream_for(options_.stream, {vectors.location}),
                     cancellation_);
  const MatrixView source = call.sliceable(vectors);
  const Ingest::Report report = [this](std::size_t end) {
    if (options_.progress) {
      options_.progress("store", end, options_.total);
    }
  };
  std::size_t done = 0;
  for (const auto& [block, count] : claims) {
    ingest_.store(call, source.slice(done, count), number + done, block, block.rows - count,
                  report);
    done += count;
  }
  return done;
}

void Builder::prepend(const Stretches& stretches) {
  stretches_.insert(stretches_.begin(), stretches.begin(), stretches.end());
  for (const Stretch& stretch : stretches) {
    base_rows_ += stretch.block.rows;
  }
}

std::uint32_t Builder::grow(std::size_t wanted) {
  do {
    if (stretches_.empty()) {
      continue;
    }
    auto& [block, extent] = stretches_.back();
    if (const std::uint32_t count = extent->claim(block.rows, wanted); count > 0) {
      if (added_ == 0 && block.rows > 0) {
        borrowed_ = extent;
        borrowed_from_ = block.rows;
      }
      block.rows += count;
      added_ += count;
      return count;
    }
  } while (add_block(std::max(wanted, expected_ - std::min(expected_, added_))));
  return 0;
}

bool Builder::add_block(std::size_t wanted) {
  // Only what is built in one go is sure to need no more room.
  const bool is_final = expected_ > added_ && base_rows_ == 0;
  const std::size_t last_rows = stretches_.empty() || is_final ? 0 : stretches_.back().block.rows;
  // However little a GPU has, the rows that it turns away are not cut into very many blocks.
  const std::size_t least_limit =
      options_.leaves_room ? 1 : (base_rows_ + added_ + wanted) / 64 + 1;
  const std::size_t capacity = std::min(
      {growth_capacity(format_, wanted, last_rows, base_rows_ + added_), most_block_rows(format_),
       device_.largest_allocation() / 2 / extent_bytes(format_, 1) + 1,
       std::max(options_.most_block_bytes / extent_bytes(format_, 1), least_limit)});
  const std::size_t bytes = compute::Allocator::rounded(extent_bytes(format_, capacity));
  if (options_.leaves_room && !runtime::make_room(device_, bytes + runtime::headroom(device_))) {
    return false;
  }
  stretches_.push_back(Extent::allocate(device_, format_, static_cast<std::uint32_t>(capacity)));
  return true;
}

SnapshotPtr Builder::finish(const Indexing& indexing) {
  compute::Graph graph = indexing.graph.memory ? move_graph(indexing.graph, *indexing.graph_device,
                                                            device_, cancellation_)
                                               : compute::Graph{};
  runtime::Call call(device_, options_.stream, cancellation_);
  call.wait(ready_);
  auto snapshot = std::make_shared<detail::Snapshot>(call, format_, std::move(stretches_));
  if (indexing.may_not_reach_all && graph.memory) {
    repair_reach(call, *snapshot->table, graph);
  }
  if (indexing.hnsw && is_due_for_linking(graph.shape.rows, snapshot->rows())) {
    graph = link_rows(call, *snapshot->table, graph, *indexing.hnsw, options_.progress);
  }
  snapshot->hnsw = indexing.hnsw;
  snapshot->graph = std::move(graph);
  snapshot->ready = call.leave();
  borrowed_ = nullptr;
  return snapshot;
}

}  // namespace nearfield::index
