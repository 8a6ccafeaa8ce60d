// The one interface through which `collection` uses `index`.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "index/arrays/access.h"
#include "index/arrays/checks.h"
#include "index/build/corpus_builder.h"
#include "index/filter/bitmap.h"
#include "index/io/edges_file.h"
#include "index/placement/failover.h"
#include "index/search/host_arrays.h"
#include "index/search/maxsim.h"
#include "index/search/planner.h"
#include "nearfield/collection.h"
#include "store/frames.h"
#include "store/schema.h"

namespace nearfield::index {

/// A collection's vectors: a corpus that may have no dimension yet, and that is kept in step with a
/// file. Copies share the rows. A change to one copy leaves the others as they were.
class VectorStore {
 public:
  /// The settings of a new collection. Throws kInvalidArgument for one that is out of range.
  [[nodiscard]] static store::Settings settings_for(const CollectionOptions& options);
  /// Throws kInvalidArgument if a named device cannot hold rows with these settings.
  static void check_devices(const store::Settings& settings, const runtime::DeviceChoice& devices);
  /// Whether the last graph of a whole file with `rows` rows is one that loading would discard.
  [[nodiscard]] static bool has_damaged_graph(const store::Changes& changes, std::size_t rows,
                                              Cancellation& cancellation);

  /// Has no rows. `sketch` is as in CorpusOptions.
  VectorStore(const store::Settings& settings, const runtime::DeviceChoice& devices,
              std::optional<bool> sketch = false);
  /// A store with the same settings and devices and no rows, and with `dim` if that is given.
  [[nodiscard]] VectorStore emptied(std::optional<std::size_t> dim = {}) const;

  /// Its dimension means nothing until `dim()` has one.
  [[nodiscard]] const Corpus& corpus() const noexcept { return corpus_; }
  [[nodiscard]] std::optional<std::size_t> dim() const noexcept;
  [[nodiscard]] store::Settings settings() const;

  /// Takes the dimension of `vectors` if it has none yet. Throws kInvalidArgument if it has
  /// another.
  void match_dim(const MatrixView& vectors);
  /// Throws kInvalidArgument for a wrong dimension, and if it `checks_values`, for the first bad
  /// query too.
  void check_queries(const MatrixView& queries, bool checks_values, std::optional<Stream> stream,
                     Cancellation& cancellation) const;
  /// Copies queries from a GPU, and gives each the status that a search there would.
  [[nodiscard]] HostQueries download(const MatrixView& queries, std::optional<Stream> stream,
                                     Cancellation& cancellation) const;
  /// About how many rows its device scores in a second, if each query has a list of them.
  [[nodiscard]] double scoring_rate() const;
  /// As Corpus::search, among the `allowed` rows, or all if that is null.
  [[nodiscard]] Neighbors search(const MatrixView& queries, std::size_t k,
                                 const SearchOptions& options, const Bitmap* allowed) const;

  /// Replaces each row of a search's results by `new_number(row)`. Results on a GPU make a trip
  /// through the host, and stay on that GPU.
  [[nodiscard]] Neighbors renumbered(
      const Neighbors& found, const SearchOptions& options,
      const std::function<std::uint32_t(std::uint32_t)>& new_number) const;

  /// As index::search_maxsim. It reads no sketch, so a store of multi-vectors needs none.
  [[nodiscard]] Neighbors search_maxsim(const MultiView& queries, const Documents& documents,
                                        std::size_t k, const SearchOptions& options,
                                        const Bitmap* allowed) const;

  /// Whether adding so many rows would make it drop its originals, and keep its codebook for good.
  [[nodiscard]] bool would_drop_originals(std::size_t added) const noexcept;
  /// Links the rows only if they are many, as in a bulk load. Trains the codebook again only if
  /// they are a large share of all rows, or if the rows have doubled since that became due.
  void append(const MatrixView& vectors, const Progress& progress, Cancellation& cancellation);
  /// Appends copies of the `rows` of `source`, bit for bit, and links none.
  void append_copies(const VectorStore& source, std::span<const std::uint32_t> rows,
                     const Progress& progress, Cancellation& cancellation);
  void set_index(const IndexChoice& index, const CopyOptions& options);
  /// As `set_index`, but a new graph starts with all rows unlinked.
  void set_index_unlinked(const IndexChoice& index, Cancellation& cancellation);
  /// Takes back the spare capacity that longer copies claimed. All of those must be gone.
  void reclaim() const noexcept;

  /// Whether it has a codebook that so few rows have trained that it could give them away.
  [[nodiscard]] bool has_provisional_codebook() const noexcept;
  /// Whether it has outgrown a provisional codebook, or is due for a test of drift.
  [[nodiscard]] bool may_need_training() const noexcept;
  /// Makes that test, if it is due. No copy of the store repeats one that found no drift.
  [[nodiscard]] bool needs_training(Cancellation& cancellation) const;
  /// Trains a new codebook on the originals, encodes them with it, and drops the graph.
  void train(const Progress& progress, Cancellation& cancellation);
  /// Whether the CPU alone holds its rows or their originals, which could then stay in a mapped
  /// file.
  [[nodiscard]] bool can_be_mapped() const noexcept;
  /// Whether the two have the same settings and codebook, so that a graph of one suits the other.
  [[nodiscard]] bool is_like(const VectorStore& other) const;

  [[nodiscard]] std::size_t unlinked_rows() const noexcept;
  /// The unlinked rows, as a multiple of the most that are not worth linking.
  [[nodiscard]] double linking_backlog() const noexcept;
  /// Links the unlinked rows, if they are worth it.
  void link(const Progress& progress, Cancellation& cancellation);
  /// Links a store that has the rows `kept` of `source`, on the CPU by mending that one's graph.
  void link_like(const VectorStore& source, std::span<const std::uint32_t> kept,
                 const Progress& progress, Cancellation& cancellation);
  /// Takes the graphs of a store that has this one's first rows, if they cover more than its own.
  void take_graphs(const VectorStore& linked, Cancellation& cancellation);

  /// About what it takes in a file that has nothing superseded.
  [[nodiscard]] std::uint64_t file_bytes() const noexcept;
  /// The host memory of the file's graph, if that is not also the one that is searched.
  [[nodiscard]] std::size_t saved_graph_bytes() const noexcept;

  /// Writes what a file lacks, if it has `saved`, or everything if that is null, but no schema.
  /// With `kept`, writes only those rows, and no graph. Edges wait for `unsaved_edges`, unless
  /// there are many.
  void save(store::FrameWriter& frames, const VectorStore* saved, const Bitmap* kept,
            const Progress& progress, Cancellation& cancellation);
  [[nodiscard]] bool has_unsaved_edges() const noexcept;
  [[nodiscard]] EdgeChanges unsaved_edges(Cancellation& cancellation) const;
  /// Whether `edges` are changes to the graph that this store's file has.
  [[nodiscard]] bool can_save(const EdgeChanges& edges) const noexcept;
  void save(store::FrameWriter& frames, const EdgeChanges& edges);
  /// Makes it stand for the file of `other`, which has some or all of its rows.
  void take_file_of(const VectorStore& other) { saved_graph_ = other.saved_graph_; }
  /// Adds the rows and edges of `changes`. If it `links`, it links a graph that is far behind.
  void load(const store::Changes& changes, bool links, const Progress& progress,
            Cancellation& cancellation);

  /// Verifies the mapped rows that loading has left until they are read.
  void verify(Cancellation& cancellation) const;

  /// Whether a failed GPU is known to have had the only copy of some rows.
  [[nodiscard]] bool is_lost() const noexcept;
  /// Moves the rows off a failed GPU. If they cannot be read from it, calls `reload` to replace the
  /// store or, if that is empty, throws.
  void rescue(Cancellation& cancellation, const std::function<void()>& reload) const;

 private:
  /// How many rows there were when the codebook was trained, or last passed a test of drift.
  [[nodiscard]] std::size_t rows_suiting_codebook() const noexcept;
  /// Summed over the devices.
  [[nodiscard]] std::uint32_t linked_rows() const noexcept;
  /// Makes the corpus anew from its rows, with the graphs that `prepare` gives the builder.
  void relink(const CorpusBuilder::Options& options, Cancellation& cancellation,
              const std::function<void(CorpusBuilder&)>& prepare);

  Corpus corpus_;
  bool has_dim_;
  compute::Graph saved_graph_{};  ///< The graph as the file has it, on the host.
  /// How many rows there were at the last test that found no drift.
  std::shared_ptr<std::atomic<std::size_t>> tested_rows_ =
      std::make_shared<std::atomic<std::size_t>>(0);
};

}  // namespace nearfield::index
