// The inputs and results of a collection's calls. Metadata and filters are JSON objects, as text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nearfield/fields.h"
#include "nearfield/hit_table.h"
#include "nearfield/query.h"
#include "nearfield/search.h"

namespace nearfield {

inline constexpr std::size_t kMaxIdBytes = 1024;
inline constexpr std::size_t kMaxMetadataBytes = std::size_t{1} << 20;
/// How deep objects and lists may nest, in metadata and in filters, counting the outermost.
inline constexpr std::size_t kMaxNesting = 32;

inline constexpr std::size_t kMaxPropertyNameBytes = 256;
/// For all of a collection's properties together, names included.
inline constexpr std::size_t kMaxPropertiesBytes = std::size_t{1} << 20;

using Strings = std::vector<std::string>;

/// Small JSON values, by name, that an application keeps with a collection. The library gives them
/// no meaning.
using Properties = std::map<std::string, std::string, std::less<>>;

struct Record {
  std::string id{};
  /// Of the field "", as stored. Empty unless the record has one, and it was asked for.
  std::vector<float> vector{};
  std::string metadata{};
  /// Those of the other fields that the record has, if vectors were asked for. Under Hamming the
  /// field "" is here too, as bytes.
  std::map<std::string, StoredVector, std::less<>> vectors{};
  bool is_embedded = false;  ///< Whether the collection's Model made `vector`.
};

struct Hit {
  std::string id{};
  float score = 0;
  std::string metadata{};
  /// As stored in the first Dense field that the search names, or else in the default one. Empty
  /// unless the record has one, and it was asked for.
  std::vector<float> vector{};
  /// In a collection with named fields: all that the record has, if vectors were asked for.
  std::map<std::string, StoredVector, std::less<>> vectors{};
  std::string group{};  ///< With QueryOptions::group_by: the value of its group, as JSON.
};

/// One query's results, best first. Among equal scores, the record written earlier comes first.
struct Hits : std::vector<Hit> {
  Plan plan{};
};

struct QueryOptions {
  /// Filters, and lists of ids to leave out: none, one for all queries, or one for each.
  Strings where{};
  std::vector<Strings> exclude{};
  /// These five mean what they do in SearchOptions. `threshold` is for the final scores, and the
  /// others for each query of a Dense field.
  std::optional<float> threshold{};
  std::optional<std::size_t> ef{};
  std::optional<double> recall{};
  bool exact = false;
  std::optional<Method> method{};
  bool with_vectors = false;  ///< Not for Snapshot::search, and nor are the next two.
  /// The metadata to return: the values of these keys, which are written as in a filter. By default
  /// a Hit has all of its metadata, and a HitTable none.
  std::optional<Strings> keys{};
  /// Whether a HitTable has the metadata as Hits do, and not as a column for each key.
  bool metadata_as_json = false;
  /// How many of the best records, or groups, to skip. Pages that have the same k and come from the
  /// same commit neither repeat nor skip any.
  std::size_t offset = 0;
  /// A key, written as in a filter. The search then finds the k best groups of records that have
  /// the same value, and gives the best `group_size` of each, group after group. A record counts
  /// for each value of a list, and not at all without the key. Not for Snapshot::search.
  std::optional<std::string> group_by{};
  std::size_t group_size = 1;
  /// From 0 to 1: how much maximal marginal relevance (MMR) prefers records that are unlike those
  /// before them. 0 is a plain search. It cannot go with `group_by`.
  std::optional<double> diversity{};
  /// For Snapshot::search only.
  Output output = Output::kAuto;
  std::optional<Stream> stream{};
  Timeout timeout{};
  Interrupt interrupt{};
};

/// For the calls of a collection that can take long.
struct CallOptions {
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

struct GetOptions {
  bool with_vectors = true;
};

struct RecordsOptions {
  std::string where = "{}";
  bool with_vectors = true;
  CallOptions call{};
  /// A key, written as in a filter, or "$id". Booleans come first, then numbers, dates and other
  /// strings. A list counts as its first value in that order, and records without a value are last.
  /// Ties, and by default all records, are in the order in which their vectors were last written.
  std::optional<std::string> order_by{};
  /// Reverses the order of the values or, without `order_by`, that of the records.
  bool descending = false;
  std::size_t offset = 0;
  std::optional<std::size_t> limit{};
};

struct FacetOptions {
  std::string where = "{}";
  std::optional<std::size_t> limit{};
  CallOptions call{};
};

struct Facet {
  std::string value{};  ///< As JSON: null, a boolean, a number or a string.
  std::size_t count = 0;

  friend bool operator==(const Facet&, const Facet&) = default;
};

class Snapshot;

namespace collection {
class State;
/// For the library's own server.
[[nodiscard]] const State& state_of(const Snapshot& snapshot) noexcept;
}  // namespace collection

/// Iterates over the records of one commit. Not thread-safe.
class RecordCursor {
 public:
  /// Returns the next record, or nullopt at the end.
  [[nodiscard]] std::optional<Record> next();

 private:
  friend detail::Access;
  RecordCursor(std::shared_ptr<const collection::State> state, std::vector<std::uint32_t> rows,
               bool with_vectors)
      : state_(std::move(state)), rows_(std::move(rows)), with_vectors_(with_vectors) {}

  std::shared_ptr<const collection::State> state_;
  std::vector<std::uint32_t> rows_;
  bool with_vectors_;
  std::size_t fetched_ = 0;
  std::vector<Record> waiting_;  ///< Fetched but not yet returned, in reverse order.
};

/// A read-only view of a collection at one commit, whose searches return row numbers. It stays
/// usable after the collection is changed or closed, and keeps that commit's memory alive.
/// Thread-safe.
class Snapshot {
 public:
  /// The number of records. Row numbers may go higher, since deleted rows keep theirs.
  [[nodiscard]] std::size_t size() const noexcept;
  /// As CollectionInfo::fields.
  [[nodiscard]] Fields fields() const;
  /// They last as long as the snapshot does.
  [[nodiscard]] const Properties& properties() const noexcept;

  /// Keys for a cache. Within one process, two snapshots that have the same `version` have the same
  /// records and row numbers, and two that have the same `schema_version` have the same fields and
  /// properties. Neither is 0. Background work may change them too, but most writes of records
  /// leave `schema_version` as it is.
  [[nodiscard]] std::uint64_t version() const noexcept;
  [[nodiscard]] std::uint64_t schema_version() const noexcept;

  /// These five are as in Collection.
  [[nodiscard]] std::vector<std::optional<Record>> get(const Strings& ids,
                                                       const GetOptions& options = {}) const;
  [[nodiscard]] bool contains(std::string_view id) const noexcept;
  [[nodiscard]] std::size_t count(std::string_view where = "{}",
                                  const CallOptions& options = {}) const;
  [[nodiscard]] RecordCursor records(const RecordsOptions& options = {}) const;
  [[nodiscard]] std::vector<Facet> facets(std::string_view key,
                                          const FacetOptions& options = {}) const;

  /// Searches the records as Corpus::search does. `options.where` may hold at most one filter.
  [[nodiscard]] Neighbors search(const MatrixView& queries, std::size_t k = 10,
                                 const QueryOptions& options = {}) const;
  /// Only one plain search of a Dense or Multi field can leave its results on a GPU.
  [[nodiscard]] Neighbors search(const Query& query, std::size_t k = 10,
                                 const QueryOptions& options = {}) const;

  /// As Collection::search_table.
  [[nodiscard]] HitTable search_table(const MatrixView& queries, std::size_t k = 10,
                                      const QueryOptions& options = {}) const;
  [[nodiscard]] HitTable search_table(const Query& query, std::size_t k = 10,
                                      const QueryOptions& options = {}) const;

  /// Returns the id for each row number in `rows`, in row-major order, with nullopt for -1 and for
  /// a row that holds no record. Waits for a device array.
  [[nodiscard]] std::vector<std::optional<std::string>> ids(const MatrixView& rows) const;

 private:
  friend detail::Access;
  friend const collection::State& collection::state_of(const Snapshot& snapshot) noexcept;
  explicit Snapshot(std::shared_ptr<const collection::State> state) : state_(std::move(state)) {}

  std::shared_ptr<const collection::State> state_;
};

}  // namespace nearfield
