#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/cancellation.h"
#include "nearfield/collection.h"
#include "server/qdrant/points/ids.h"

namespace nearfield::server::qdrant {

struct IdPageOptions {
  std::string where = "{}";
  PointId from{};  ///< The least id.
  std::size_t limit = 10;
  bool with_vectors = false;
  CallOptions call{};
};

/// Finds a collection's records by the ids under which they are served. Each of its two indexes is
/// built on first use, and later takes in only the rows that were added since. Thread-safe.
class IdIndex {
 public:
  /// `collection` must outlive this object.
  explicit IdIndex(const Collection& collection) : collection_(collection) {}

  /// As Schema::record_ids.
  [[nodiscard]] Strings record_ids(std::span<const PointId> ids);

  /// The first matching records of a snapshot of the collection, in Qdrant's order of ids.
  [[nodiscard]] std::vector<Record> page(const Snapshot& snapshot, const IdPageOptions& options);

 private:
  struct Entry {
    PointId id{};
    std::uint32_t row = 0;
  };
  using Run = std::vector<Entry>;  ///< Sorted by id. It has deleted rows too.
  using Runs = std::vector<std::shared_ptr<const Run>>;

  /// Rows in sorted runs, of which each is over twice as long as the next.
  class SortedRows {
   public:
    /// It has the rows whose ids `takes` holds for.
    explicit SortedRows(bool (*takes)(std::string_view record_id)) : takes_(takes) {}

    /// The result may also have rows that were added after that state.
    [[nodiscard]] Runs runs_for(const collection::State& state, Cancellation& cancellation);

   private:
    bool (*takes_)(std::string_view record_id);
    std::mutex mutex_;                   ///< Guards the rest.
    std::weak_ptr<const void> lineage_;  ///< Of the states whose rows these are.
    std::uint32_t rows_ = 0;
    Runs runs_;
  };

  /// Whether a record's id is not the PointId::text of the id under which it is served.
  static bool is_renamed(std::string_view record_id);

  const Collection& collection_;
  SortedRows renamed_{is_renamed};
  SortedRows all_{[](std::string_view /*record_id*/) { return true; }};
};

}  // namespace nearfield::server::qdrant
