#pragma once

#include <cstddef>
#include <deque>
#include <optional>

#include "index/maker.h"
#include "index/managed_builder.h"

namespace nearfield::index {

/// Makes a corpus of one kind of rows.
class Assembler final : public Maker {
 public:
  /// Throws kOutOfMemory at once if a named device's budget cannot hold its share of the rows.
  Assembler(runtime::Siting siting, compute::RowFormat format, const std::optional<Hnsw>& hnsw,
            const Options& options, Cancellation& cancellation);
  Assembler(const detail::CorpusState& base, const Options& options, Cancellation& cancellation);
  /// The same from rows that are where `siting` wants them.
  Assembler(runtime::Siting siting, detail::CorpusState::ArrangementPtr base,
            const Options& options, Cancellation& cancellation);

  void append(const MatrixView& vectors) override { append_numbered(vectors, added_); }
  /// The same for rows of which the first is the call's row `number`.
  void append_numbered(const MatrixView& vectors, std::size_t number);

  void set_index(const std::optional<Hnsw>& hnsw) override;
  void offer_graph(compute::Graph graph, compute::Device& holder) override;
  /// The same for one that was built elsewhere, and may not reach all its rows.
  void offer_foreign_graph(compute::Graph graph, compute::Device& holder);

  [[nodiscard]] Corpus finish() override { return detail::CorpusState::make(siting_, arrange()); }
  /// Ends its work, as finish does.
  [[nodiscard]] Arrangement arrange();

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
