// The one interface through which `collection` uses `index`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "index/arrays/access.h"
#include "index/arrays/checks.h"
#include "index/filter/bitmap.h"
#include "index/placement/failover.h"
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

  /// Has no rows.
  VectorStore(const store::Settings& settings, const runtime::DeviceChoice& devices);
  /// A store with the same settings and devices and no rows, and with `dim` if that is given.
  [[nodiscard]] VectorStore emptied(std::optional<std::size_t> dim = {}) const;

  /// Its dimension means nothing until `dim()` has one.
  [[nodiscard]] const Corpus& corpus() const noexcept { return corpus_; }
  [[nodiscard]] std::optional<std::size_t> dim() const noexcept;
  [[nodiscard]] store::Settings settings() const;

  /// Throws kInvalidArgument for a wrong dimension, and if it `checks_values`, for the first bad
  /// query too.
  void check_queries(const MatrixView& queries, bool checks_values, std::optional<Stream> stream,
                     Cancellation& cancellation) const;
  /// As Corpus::search, among the `allowed` rows, or all if that is null.
  [[nodiscard]] Neighbors search(const MatrixView& queries, std::size_t k,
                                 const SearchOptions& options, const Bitmap* allowed) const;

  /// Whether adding so many rows would make it drop its originals, and keep its codebook for good.
  [[nodiscard]] bool would_drop_originals(std::size_t added) const noexcept;
  void append(const MatrixView& vectors, const Progress& progress, Cancellation& cancellation);
  /// Appends copies of the ascending `rows` of `source`, bit for bit.
  void append_copies(const VectorStore& source, std::span<const std::uint32_t> rows,
                     const Progress& progress, Cancellation& cancellation);
  void set_index(const IndexChoice& index, const CopyOptions& options);
  /// Takes back the spare capacity that longer copies claimed. All of those must be gone.
  void reclaim() const noexcept;

  /// Whether it has a codebook that so few rows have trained that it could give them away.
  [[nodiscard]] bool has_provisional_codebook() const noexcept;
  /// The rows that save_graph would write.
  [[nodiscard]] std::uint32_t linked_rows() const noexcept;
  /// About what it takes in a file that has nothing superseded.
  [[nodiscard]] std::uint64_t file_bytes() const noexcept;

  /// Writes what a file lacks, if it has `saved`, or nothing if that is null. With `kept`, writes
  /// only those rows, and no graph. Returns the rows of the graph, if it had to write that.
  std::optional<std::uint32_t> save(store::FrameWriter& frames, const VectorStore* saved,
                                    const Bitmap* kept, const Progress& progress,
                                    Cancellation& cancellation) const;
  /// Returns the graph's rows.
  std::uint32_t save_graph(store::FrameWriter& frames, Cancellation& cancellation) const;
  /// Adds the rows of `changes`. Returns the rows of their graph, if they have one.
  std::optional<std::uint32_t> load(const store::Changes& changes, const Progress& progress,
                                    Cancellation& cancellation);

  /// Whether a failed GPU is known to have had the only copy of some rows.
  [[nodiscard]] bool is_lost() const noexcept;
  /// Moves the rows off a failed GPU. If they cannot be read from it, calls `reload` to replace the
  /// store or, if that is empty, throws.
  void rescue(Cancellation& cancellation, const std::function<void()>& reload) const;

 private:
  Corpus corpus_;
  bool has_dim_;
};

}  // namespace nearfield::index
