#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "index/corpus_state.h"
#include "index/managed_builder.h"

namespace nearfield::index {

/// Makes a corpus on any devices: from nothing, or from another one's rows and more. If anything
/// throws, no existing corpus has changed.
class Assembler {
 public:
  using Options = Builder::Options;

  /// Throws kOutOfMemory at once if a named device's budget cannot hold its share of the rows.
  Assembler(runtime::Siting siting, compute::RowFormat format, const std::optional<Hnsw>& hnsw,
            const Options& options, Cancellation& cancellation);
  Assembler(const detail::CorpusState& base, const Options& options, Cancellation& cancellation);
  /// The same from rows that are where `siting` wants them.
  Assembler(runtime::Siting siting, detail::CorpusState::ArrangementPtr base,
            const Options& options, Cancellation& cancellation);

  /// Returns once the rows are stored. Throws kInvalidArgument, naming the first bad one.
  void append(const MatrixView& vectors);

  /// Keeps the graphs if they would be built alike.
  void set_index(const std::optional<Hnsw>& hnsw);

  /// Offers a graph of the first rows. Partitions need their own, and so have no use for it.
  void offer_graph(compute::Graph graph, compute::Device& holder, bool may_not_reach_all = false);

  [[nodiscard]] Corpus finish();

 private:
  struct Partition {
    std::optional<Builder> builder;  ///< Unless it is managed.
    RowMap rows;
    Indexing indexing;
  };

  void start(const Arrangement& base);
  void check_budget(std::size_t rows);
  /// Picks the partition for the next rows, and returns how many of the `left` it takes.
  [[nodiscard]] std::size_t next_share(std::size_t left);

  runtime::Siting siting_;
  compute::RowFormat format_;
  Options options_;
  Cancellation& cancellation_;
  detail::CorpusState::ArrangementPtr base_;  ///< Held, so that it is not spilled meanwhile.
  std::size_t base_rows_ = 0;
  std::size_t added_ = 0;
  std::deque<Partition> partitions_;
  std::size_t current_ = 0;  ///< The partition with the last row.
  std::optional<ManagedBuilder> managed_;
};

}  // namespace nearfield::index
