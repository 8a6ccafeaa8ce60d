#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "index/ingest.h"
#include "index/snapshot.h"

namespace nearfield::index {

/// What a snapshot is to be indexed by.
struct Indexing {
  std::optional<Hnsw> hnsw{};
  compute::Graph graph{};  ///< Of some or none of the first rows.
  compute::Device* graph_device = nullptr;
  bool may_not_reach_all = false;  ///< For a graph of all the rows that was built elsewhere.
};

/// Makes a snapshot on one device: from nothing, or from another one's rows and more. If anything
/// throws, no existing snapshot has changed, and the builder is of no more use.
class Builder {
 public:
  struct Options {
    std::optional<Stream> stream{};
    Progress progress{};
    std::size_t total = 0;  ///< The rows that the whole call will add, or 0 if that is not known.
    /// Whether they come from storage of this format, and stay as they are. Codes then come as
    /// records.
    bool were_stored = false;
    bool is_for_codes = false;  ///< Whether they are compressed, here or later.
    /// Whether rows that would leave the device too little memory are turned away.
    bool leaves_room = false;
    std::size_t most_block_bytes = SIZE_MAX;
  };

  /// `base` is on the device, or null. About `expected` rows will be added, if that is not 0.
  Builder(compute::Device& device, compute::RowFormat format, const detail::Snapshot* base,
          std::size_t expected, Options options, Cancellation& cancellation);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  [[nodiscard]] const Stretches& stretches() const noexcept { return stretches_; }

  /// Takes the memory for rows of the right dimension, and then checks and copies them, a few
  /// megabytes at a time. The first is the call's row `number`. Returns how many it has stored.
  std::size_t append(const MatrixView& vectors, std::size_t number);

  /// Puts stored rows of the device before all others.
  void prepend(const Stretches& stretches);

  /// Links the rows that are outside the graph, if they are enough to be worth it. It takes the
  /// builder's stretches, even if it throws.
  [[nodiscard]] SnapshotPtr finish(const Indexing& indexing);

 private:
  /// Adds up to `wanted` rows to the last block, or to a new one. Returns how many.
  [[nodiscard]] std::uint32_t grow(std::size_t wanted);
  [[nodiscard]] bool add_block(std::size_t wanted);

  compute::Device& device_;
  compute::RowFormat format_;
  Ingest ingest_;
  Stretches stretches_;
  compute::EventPtr ready_;
  std::size_t base_rows_ = 0;
  std::size_t expected_;
  Options options_;
  Cancellation& cancellation_;
  std::size_t added_ = 0;
  /// The base's last extent and its rows in it, while this builder holds the room after them.
  std::shared_ptr<Extent> borrowed_;
  std::uint32_t borrowed_from_ = 0;
};

}  // namespace nearfield::index
