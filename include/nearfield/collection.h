#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/corpus.h"
#include "nearfield/fields.h"
#include "nearfield/records.h"
#include "nearfield/writes.h"

namespace nearfield {

namespace collection {
class Engine;
}  // namespace collection

/// A setting that is left out comes from the file. A new collection takes CorpusOptions' defaults,
/// and its `dim` from the first write. Index::kHnsw accepts a file with any graph settings.
struct CollectionOptions {
  std::optional<std::size_t> dim{};
  std::optional<Metric> metric{};
  std::optional<Storage> storage{};
  std::optional<IndexChoice> index{};
  std::string device = "auto";
  bool read_only = false;
  /// These three apply only while the collection is being opened.
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
  /// Compression settings, which override `storage`. A compressed `storage` alone accepts a file
  /// with any settings of that kind.
  std::optional<Quantized> quantized{};
  /// For a read-only collection: whether every call sees the file's latest commit, as a writer's
  /// do.
  bool follow = false;
  /// For a writer: whether to keep all other writers out. They then get kBusy at once.
  bool exclusive = false;
  /// As LoadOptions::mmap.
  std::optional<bool> mmap{};
  /// As CorpusOptions::sketch. The file keeps neither the sketch nor this choice.
  std::optional<bool> sketch{};
  /// Fields that the collection must have. A writer adds those that its file lacks. The field "" is
  /// set either here or by the options above.
  Fields fields{};
  /// A key of the metadata. Short for a field "text" that is `Text{key}`, but accepts a file's with
  /// any settings for that key.
  std::optional<std::string> text{};
  /// As Collection::set_model.
  std::optional<Model> model{};
  /// Those of a new collection, which is created with them in one step. An existing file keeps its
  /// own.
  Properties properties{};
};

/// The most keys that get a column each if TableOptions::keys does not name them.
inline constexpr std::size_t kMaxDefaultColumns = 1024;

struct TableOptions {
  std::string where = "{}";
  /// Written as in a filter. One that has the name of another column is refused. By default, all
  /// the top-level keys of those records, with "metadata." before a name that is taken.
  std::optional<Strings> keys{};
  bool with_vectors = true;
  CallOptions call{};
};

struct CollectionInfo {
  std::optional<std::filesystem::path> path{};
  bool read_only = false;
  std::size_t records = 0;
  std::size_t deleted = 0;  ///< Tombstones: deleted and replaced rows that await compaction.
  std::optional<std::size_t> dim{};
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  Index index = Index::kFlat;
  std::optional<Hnsw> hnsw{};
  std::string device{};
  std::size_t device_bytes = 0;  ///< GPU memory.
  std::size_t host_bytes = 0;
  std::uint64_t file_bytes = 0;
  std::optional<Quantized> quantized{};
  std::size_t unlinked = 0;  ///< Rows that the graph does not have yet. Every walk scores them.
  /// The field "" is left out while it has no dimension, if there are others.
  Fields fields{};
  std::optional<Model> model{};
};

/// A mutable set of records, each with an id, a vector and metadata, in memory or in one file.
///
/// A write is atomic, durable when it returns, and seen by the next call. If it throws, nothing has
/// changed. Any number of objects, in any processes, may write to one file. Their writes take
/// turns, and every call of a writer sees the latest commit. A read sees one commit, and never
/// waits for a write. Thread-safe. A collection that was moved from may only be assigned to or
/// destroyed.
class Collection {
 public:
  /// Creates an empty collection in memory.
  explicit Collection(const CollectionOptions& options = {});

  /// Opens a collection's file, creating it if it is missing, unless `read_only`. Throws kBusy if
  /// this or another writer is `exclusive`, kStorageError if it is damaged or is not a collection,
  /// and kInvalidArgument for a setting that contradicts the file's.
  explicit Collection(const std::filesystem::path& path, const CollectionOptions& options = {});

  Collection(Collection&& other) noexcept;
  Collection& operator=(Collection&& other) noexcept;
  ~Collection();

  /// Verifies all of a file's last commit, the graph included, and returns the count of its
  /// records. Throws kStorageError, naming the damage. It changes nothing, and uses no GPU.
  static std::size_t check(const std::filesystem::path& path, const CallOptions& options = {});

  /// Saves to `copy` the last commit before any damage in a file, and returns its count of records.
  /// Changes nothing at `path`.
  static std::size_t recover(const std::filesystem::path& path, const std::filesystem::path& copy,
                             const CallOptions& options = {});

  /// Atomically replaces the collection at `path`, if there is one, with the records of `backup`.
  /// Collections that have `path` open see that as one more commit. Throws kStorageError if the
  /// backup is damaged, or if `path` is some other kind of file.
  static void restore(const std::filesystem::path& backup, const std::filesystem::path& path,
                      const CallOptions& options = {});

  /// Inserts new records. `metadata` is empty, or has a JSON object for each id. Throws
  /// kInvalidArgument, naming the row, for an id that exists or repeats, and for a bad id, vector
  /// or object.
  void add(const Strings& ids, const MatrixView& vectors, const Strings& metadata = {},
           const CallOptions& options = {});
  /// As above, with the values of any fields. The records lack the other fields, except that a Text
  /// field takes its values from the metadata.
  void add(const Strings& ids, const Vectors& vectors, const Strings& metadata = {},
           const CallOptions& options = {});

  /// Like `add`, but a record replaces any earlier one with its id. Returns how many of `ids` it
  /// did not skip.
  std::size_t upsert(const Strings& ids, const MatrixView& vectors, const Strings& metadata = {},
                     const UpsertOptions& options = {});
  std::size_t upsert(const Strings& ids, const Vectors& vectors, const Strings& metadata = {},
                     const UpsertOptions& options = {});

  /// Merges the top-level keys of each object into its record's metadata. `metadata` may be empty,
  /// if keys are only to be removed. Moves no record, unless `options.vectors` changes it. Throws
  /// for an unknown id. Returns how many records it took, changed or not.
  std::size_t update(const Strings& ids, const Strings& metadata,
                     const UpdateOptions& options = {});

  /// As `update`, with one object for all the records that match a filter, which may be "{}".
  std::size_t update_where(std::string_view where, std::string_view metadata,
                           const UpdateOptions& options = {});

  /// Replaces the metadata of some records with what `modifier` makes of it, in one write, and
  /// returns how many it took. Unknown ids are ignored, and no record moves. `modifier` runs while
  /// other writes wait, perhaps on the thread of one of them: once for each record, and again if a
  /// GPU fails. If it throws, nothing has changed.
  std::size_t modify(const ModifyOptions& options, const Modifier& modifier);

  /// Deletes records, as Python's `delete` does, and returns how many. Unknown ids are ignored.
  std::size_t remove(const RemoveOptions& options);

  /// Makes all the writes of `work` one write. `work` runs on this thread while other writes wait,
  /// and again if a GPU fails. If it throws, or one of its calls does, nothing has changed.
  void transact(const std::function<void(Transaction&)>& work, const CallOptions& options = {});

  /// Returns the records in the order of `ids`, with nullopt for an unknown id.
  [[nodiscard]] std::vector<std::optional<Record>> get(const Strings& ids,
                                                       const GetOptions& options = {}) const;

  /// For each query, the min(k, matches) best records, as Corpus::search finds them.
  [[nodiscard]] std::vector<Hits> search(const MatrixView& queries, std::size_t k = 10,
                                         const QueryOptions& options = {}) const;
  /// Searches any kind of field, or several. The filters and `exclude` of `options` hold in every
  /// query inside `query`.
  [[nodiscard]] std::vector<Hits> search(const Query& query, std::size_t k = 10,
                                         const QueryOptions& options = {}) const;

  /// Finds the same hits as `search`, and returns them as columns, which is quicker for a batch.
  /// Throws kInvalidArgument for a key that is named "query", "rank", "id" or "score", or "vector"
  /// or "group" if there are those.
  [[nodiscard]] HitTable search_table(const MatrixView& queries, std::size_t k = 10,
                                      const QueryOptions& options = {}) const;
  [[nodiscard]] HitTable search_table(const Query& query, std::size_t k = 10,
                                      const QueryOptions& options = {}) const;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t count(std::string_view where = "{}",
                                  const CallOptions& options = {}) const;
  [[nodiscard]] bool contains(std::string_view id) const;
  /// The vectors' dimension; nullopt until an option or the first record sets it.
  [[nodiscard]] std::optional<std::size_t> dim() const;
  /// As `dim`, but without first loading what others have committed, which may take long.
  [[nodiscard]] std::optional<std::size_t> last_known_dim() const;
  /// Likewise, for CollectionInfo::fields.
  [[nodiscard]] Fields last_known_fields() const;
  [[nodiscard]] RecordCursor records(const RecordsOptions& options = {}) const;
  /// The values of a key, each with the number of matching records that a filter on it would find:
  /// commonest first, and then by value.
  [[nodiscard]] std::vector<Facet> facets(std::string_view key,
                                          const FacetOptions& options = {}) const;
  /// The matching records, as the columns of Python's `to_arrow`: "id", the vectors, and the keys.
  [[nodiscard]] std::vector<Column> to_table(const TableOptions& options = {}) const;
  [[nodiscard]] Snapshot snapshot() const;
  /// As `snapshot`, but of the last commit that this object has loaded or written. It never waits,
  /// and copies one pointer.
  [[nodiscard]] Snapshot last_known_snapshot() const;
  [[nodiscard]] Properties properties() const;
  [[nodiscard]] CollectionInfo info() const;

  /// Loads what others have committed since, and returns whether anything changed. Only a read-only
  /// collection without `follow` needs it.
  bool refresh(const CallOptions& options = {});

  /// Changes the index of the field "", or of another Dense field.
  void set_index(const IndexChoice& index, const CallOptions& options = {});
  void set_index(std::string_view field, const IndexChoice& index, const CallOptions& options = {});

  /// Adds a field. A Text field indexes the existing records, which lack a field of any other kind.
  /// Does nothing if the field exists, unless its settings contradict `field`, which is refused.
  void add_field(std::string_view name, const Field& field, const CallOptions& options = {});
  /// Removes a field and all its values. They stay in the file until it is compacted.
  void drop_field(std::string_view name, const CallOptions& options = {});
  /// Changes Sparse::idf of a field.
  void set_idf(std::string_view field, bool idf, const CallOptions& options = {});
  /// Records the model's name and, if that is given, its revision. Refuses either if the collection
  /// has another.
  void set_model(const Model& model, const CallOptions& options = {});
  /// Sets a property to a JSON value, which may nest as deep as one in metadata, or removes it.
  void set_property(std::string_view name, const std::optional<std::string>& json,
                    const CallOptions& options = {});

  /// Deletes every record, and erases it from the file. The settings and properties stay.
  void clear();

  /// Frees the memory and disk space of deleted and replaced records, while writes go on. No byte
  /// of them, or of replaced metadata, stays in the file. That also happens in the background, once
  /// they are more than a quarter of the records.
  void compact(const CallOptions& options = {});

  /// Returns when no background work is left: linking new rows into the graph, and compacting.
  /// Throws the error for which that work would be put off.
  void settle(const CallOptions& options = {});

  /// Copies the live records to another file, while writes go on. Refuses to overwrite a file that
  /// is no collection. If it throws, a file that was at `path` is unchanged.
  void backup(const std::filesystem::path& path, const CallOptions& options = {}) const;

  /// Waits for a write in progress, and releases the file. Later calls throw, except close(). When
  /// called from a callback of that write, it takes effect as the write ends.
  void close() noexcept;

 private:
  std::unique_ptr<collection::Engine> engine_;
};

}  // namespace nearfield
