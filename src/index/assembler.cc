#include "index/assembler.h"

#include <algorithm>
#include <utility>

#include "index/checks.h"
#include "index/graph.h"
#include "index/layout.h"
#include "runtime/statistics.h"

namespace nearfield::index {
namespace {

bool builds_alike(std::optional<Hnsw> one, const std::optional<Hnsw>& other) {
  if (one && other) {
    one->ef_search = other->ef_search;
  }
  return one == other;
}

Indexing indexing_of(const detail::Snapshot* snapshot) {
  return snapshot != nullptr ? Indexing{snapshot->hnsw, snapshot->graph, snapshot->device}
                             : Indexing{};
}

}  // namespace

Assembler::Assembler(runtime::Siting siting, compute::RowFormat format,
                     const std::optional<Hnsw>& hnsw, const Options& options,
                     Cancellation& cancellation)
    : siting_(std::move(siting)),
      format_(std::move(format)),
      options_(options),
      cancellation_(cancellation) {
  start({});
  set_index(hnsw);
  check_budget(options.total);
}

Assembler::Assembler(const detail::CorpusState& base, const Options& options,
                     Cancellation& cancellation)
    : Assembler(base.siting(), base.arrangement_for_use(cancellation), options, cancellation) {}

Assembler::Assembler(runtime::Siting siting, detail::CorpusState::ArrangementPtr base,
                     const Options& options, Cancellation& cancellation)
    : siting_(std::move(siting)),
      format_(base->pieces.front().snapshot->format()),
      options_(options),
      cancellation_(cancellation),
      base_(std::move(base)) {
  start(*base_);
  check_budget(base_rows_ == 0 ? options.total : 0);
}

void Assembler::start(const Arrangement& base) {
  check_row_count(options_.total);
  runtime::Operation::runs_on(*siting_.devices.front());
  for (const Piece& piece : base.pieces) {
    base_rows_ += piece.rows.size();
  }
  if (siting_.is_managed) {
    managed_.emplace(*siting_.devices.front(), format_, base, options_, cancellation_);
    partitions_.emplace_back().indexing = indexing_of(managed_->graph_source());
    return;
  }
  const std::size_t count = siting_.devices.size();
  const std::size_t expected = count == 1 || base_rows_ == 0 ? ceil_div(options_.total, count) : 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Piece old = base.pieces.empty() ? Piece{} : base.pieces[i];
    Partition& partition = partitions_.emplace_back();
    partition.builder.emplace(*siting_.devices[i], format_, old.snapshot.get(), expected, options_,
                              cancellation_);
    partition.rows = old.rows;
    partition.indexing = indexing_of(old.snapshot.get());
    if (base_rows_ > 0 &&
        old.rows.to_local(static_cast<std::uint32_t>(base_rows_ - 1)) != compute::kNoRow) {
      current_ = i;
    }
  }
}

void Assembler::check_budget(std::size_t rows) {
  const std::optional<Hnsw>& hnsw = partitions_.front().indexing.hnsw;
  const std::size_t share = rows / siting_.devices.size();
  const std::size_t each =
      extent_bytes(format_, share) + (hnsw ? expected_graph_bytes(share, *hnsw) : 0);
  if (managed_) {
    // A graph that can never fit is not to push others out first.
    compute::Device& gpu = *siting_.devices.front();
    if (hnsw && rows > 0 && runtime::Health(gpu).is_in_use() &&
        each + runtime::headroom(gpu) > gpu.allocator().capacity()) {
      managed_->avoid_gpu();
    }
    return;
  }
  for (compute::Device* device : siting_.devices) {
    const std::size_t limit = device->allocator().budget().limit();
    const std::size_t bytes = each * std::ranges::count(siting_.devices, device);
    if (bytes > 0 && limit != compute::kNoLimit && !runtime::make_room(*device, bytes)) {
      fail(ErrorCode::kOutOfMemory, "the corpus needs ", bytes, " bytes on ", device->id(),
           ", but ", device->allocator().available(), " are available with a memory_limit of ",
           limit, R"(; under device="auto" the host would hold the rest)");
    }
  }
}

// Rows keep going to one partition until it is well ahead, so that a RowMap has few runs.
std::size_t Assembler::next_share(std::size_t left) {
  const std::size_t coming = std::max(left, options_.total - std::min(options_.total, added_));
  const std::size_t even = ceil_div(base_rows_ + added_ + coming, partitions_.size());
  const bool is_whole = base_rows_ == 0 && options_.total > 0;
  const std::size_t most = is_whole ? even : even + even / 8 + 1;
  const auto size = [](const Partition& partition) { return partition.rows.size(); };
  if (size(partitions_[current_]) >= most) {
    current_ = std::ranges::min_element(partitions_, {}, size) - partitions_.begin();
  }
  return std::min(left, most - size(partitions_[current_]));
}

void Assembler::append_numbered(const MatrixView& vectors, std::size_t number) {
  if (!format_.is_coded() || !options_.were_stored) {
    check_vectors(vectors, format_.dim, "row", number);
  }
  check_row_count(std::max(vectors.rows, base_rows_ + added_ + vectors.rows));
  if (managed_) {
    managed_->append(vectors, number);
    added_ += vectors.rows;
    return;
  }
  for (std::size_t done = 0; done < vectors.rows;) {
    const std::size_t count = next_share(vectors.rows - done);
    Partition& partition = partitions_[current_];
    partition.builder.value().append(vectors.slice(done, count), number + done);
    partition.rows.append(static_cast<std::uint32_t>(base_rows_ + added_),
                          static_cast<std::uint32_t>(count));
    added_ += count;
    done += count;
  }
}

void Assembler::set_index(const std::optional<Hnsw>& hnsw) {
  for (Partition& partition : partitions_) {
    if (!builds_alike(hnsw, partition.indexing.hnsw)) {
      partition.indexing = {};
    }
    partition.indexing.hnsw = hnsw;
  }
}

void Assembler::offer_graph(compute::Graph graph, compute::Device& holder) {
  if (partitions_.size() == 1) {
    Indexing& indexing = partitions_.front().indexing;
    indexing = {indexing.hnsw, std::move(graph), &holder};
  }
}

void Assembler::offer_foreign_graph(compute::Graph graph, compute::Device& holder) {
  offer_graph(std::move(graph), holder);
  partitions_.front().indexing.may_not_reach_all = true;
}

Arrangement Assembler::arrange() {
  Arrangement arrangement;
  if (managed_) {
    arrangement = managed_->finish(partitions_.front().indexing);
  } else {
    for (Partition& partition : partitions_) {
      arrangement.pieces.push_back(
          {partition.builder.value().finish(partition.indexing), std::move(partition.rows)});
    }
  }
  runtime::Operation::runs_on(*arrangement.pieces.front().snapshot->device);
  return arrangement;
}

}  // namespace nearfield::index
