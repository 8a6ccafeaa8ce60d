#pragma once

#include <functional>
#include <vector>

#include "collection/fields/field_store.h"
#include "collection/inverted/inverted_index.h"
#include "collection/inverted/term_query.h"

namespace nearfield::collection {

/// What Text and Sparse fields share: an inverted index, its search, and its frames in the file.
class InvertedField : public FieldStore {
 public:
  [[nodiscard]] std::unique_ptr<FieldStore> compacted(std::span<const std::uint32_t> kept,
                                                      const RecordStore& records,
                                                      const Task& task) const override;
  [[nodiscard]] bool has(std::uint32_t row) const noexcept final;
  void save(store::FrameWriter& frames, const FieldStore* saved, const Task& task) override;
  [[nodiscard]] std::size_t bytes(bool on_host) const override;
  [[nodiscard]] std::uint64_t file_bytes() const noexcept override;

 protected:
  /// Gives the terms of one query. `worker` is below `workers_for(queries)`, and can index scratch.
  using TermsOf = std::function<std::vector<WeightedTerm>(std::size_t query, std::size_t worker)>;
  /// Inverts the items from `first` up to `end`. `worker` is as in TermsOf.
  using Invert = std::function<RunArrays(std::size_t first, std::size_t end, std::size_t worker)>;

  /// `fingerprint` is that of the analyzer that makes the terms, if any.
  InvertedField(const Scoring& scoring, std::uint64_t fingerprint)
      : scoring_(scoring), fingerprint_(fingerprint) {}
  InvertedField(const InvertedField& other)
      : FieldStore(other),
        scoring_(other.scoring_),
        fingerprint_(other.fingerprint_),
        index_(other.index_),
        earlier_serial_(index_.serial()) {}

  [[nodiscard]] static std::size_t workers_for(std::size_t tasks);
  [[nodiscard]] const InvertedIndex& index() const noexcept { return index_; }
  void set_scoring(const Scoring& scoring) noexcept { scoring_ = scoring; }

  /// Adds the documents of `count` items, whose rows ascend. They are inverted in parallel, in
  /// pieces by their sizes in bytes.
  void add(std::size_t count, const std::function<std::size_t(std::size_t item)>& size_of,
           const Invert& invert, const Task& task);
  /// The rows may be in any order, and may repeat.
  void remove(std::vector<std::uint32_t> rows);
  /// Ends a write: removes the deleted rows, and merges the runs of earlier writes.
  void end_write(const RecordStore& before, const RecordStore& after, const Task& task);

  /// Adds the runs in `changes`, each of which must be `valid`. Returns the rows of those that
  /// another analyzer made, which it leaves out.
  [[nodiscard]] std::vector<std::uint32_t> load_runs(const store::Changes& changes,
                                                     const RecordStore& after,
                                                     bool (*valid)(const RunArrays&),
                                                     const Task& task);
  /// As `end_write`, after `load_runs`.
  void end_load(const RecordStore& before, const RecordStore& after, const Task& task);

  [[nodiscard]] Neighbors search_index(std::size_t queries, const TermsOf& terms_of, std::size_t k,
                                       const Scope& scope, const SearchOptions& options) const;

 private:
  /// Calls `body(step, worker)` for each step, and reports the progress of several as `stage`.
  static void in_parallel(std::string_view stage, std::size_t steps, const Task& task,
                          const std::function<void(std::size_t, std::size_t)>& body);

  Scoring scoring_;
  std::uint64_t fingerprint_;
  InvertedIndex index_;
  /// The index's serial when this copy was made. The write's own runs come after it, and are left
  /// for the next write to merge, so that `save` finds them alone.
  std::uint64_t earlier_serial_ = 0;
};

}  // namespace nearfield::collection
