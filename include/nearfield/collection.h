#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/corpus.h"
#include "nearfield/records.h"

namespace nearfield {

namespace collection {
class Engine;
}  // namespace collection

/// A setting that is left out comes from the file, or else is as in CorpusOptions; `dim` then comes
/// from the first write. Index::kHnsw agrees with a file that has any graph.
struct CollectionOptions {
  std::optional<std::size_t> dim{};
  std::optional<Metric> metric{};
  std::optional<Storage> storage{};
  std::optional<IndexChoice> index{};
  std::string device = "auto";
  bool read_only = false;
  /// These three are for the opening.
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
  /// If given, it takes the place of `storage`, which agrees with any settings of its kind.
  std::optional<Quantized> quantized{};
};

/// For the calls of a collection that can take long.
struct CallOptions {
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

struct UpsertOptions {
  /// A filter, not {}: the other records that match it are deleted in the same write.
  std::optional<std::string> replace_where{};
  CallOptions call{};
};

struct UpdateOptions {
  /// Keys of the outermost object, which go before the new ones are merged in.
  Strings remove_keys{};
  CallOptions call{};
};

/// At least one of `ids` and `where` must be given. With both, a record must be in both.
struct RemoveOptions {
  std::optional<Strings> ids{};
  std::optional<std::string> where{};  ///< Not {}.
  CallOptions call{};
};

struct GetOptions {
  bool with_vectors = true;
};

struct RecordsOptions {
  std::string where = "{}";
  bool with_vectors = true;
  CallOptions call{};
};

struct CollectionInfo {
  std::optional<std::filesystem::path> path{};
  bool read_only = false;
  std::size_t records = 0;
  std::size_t deleted = 0;  ///< Rows of deleted and replaced records that await compaction.
  std::optional<std::size_t> dim{};
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  Index index = Index::kFlat;
  std::optional<Hnsw> hnsw{};
  std::string device{};
  std::size_t device_bytes = 0;  ///< On a GPU.
  std::size_t host_bytes = 0;
  std::uint64_t file_bytes = 0;  ///< With the side files.
  std::optional<Quantized> quantized{};
};

/// A mutable set of records, each with an id, a vector and metadata, in memory or in one file.
///
/// A write is atomic, durable when it returns, and seen by the next call. If it throws, nothing has
/// changed. Writes take turns; every other call sees one moment and waits for none of them.
/// Thread-safe. A collection that was moved from may only be assigned to or destroyed.
class Collection {
 public:
  /// In memory.
  explicit Collection(const CollectionOptions& options = {});

  /// In a file, which is made if there is none, unless `read_only`. Throws kBusy if it has another
  /// writer, kStorageError if it is damaged or is no collection, and kInvalidArgument for a setting
  /// that contradicts it.
  explicit Collection(const std::filesystem::path& path, const CollectionOptions& options = {});

  Collection(Collection&& other) noexcept;
  Collection& operator=(Collection&& other) noexcept;
  ~Collection();

  /// Verifies all of a file's last commit, the graph included, and returns the count of its
  /// records. Throws kStorageError, naming the damage. It changes nothing, and uses no GPU.
  static std::size_t check(const std::filesystem::path& path, const CallOptions& options = {});

  /// `metadata` is empty, or has an object for each id. Throws kInvalidArgument, naming the row,
  /// for an id that exists or repeats, and for a bad id, vector or object.
  void add(const Strings& ids, const MatrixView& vectors, const Strings& metadata = {},
           const CallOptions& options = {});

  /// The same, but a record replaces any earlier one with its id.
  void upsert(const Strings& ids, const MatrixView& vectors, const Strings& metadata = {},
              const UpsertOptions& options = {});

  /// Merges the outermost keys of each object into its record's. `metadata` may be empty, if keys
  /// are only to be removed. Throws for an unknown id.
  void update(const Strings& ids, const Strings& metadata, const UpdateOptions& options = {});

  /// Python's `delete`. Returns how many records went. Unknown ids are ignored.
  std::size_t remove(const RemoveOptions& options);

  /// In the order asked; nothing for an unknown id.
  [[nodiscard]] std::vector<std::optional<Record>> get(const Strings& ids,
                                                       const GetOptions& options = {}) const;

  /// For each query, the min(k, matches) best records, as Corpus::search finds them.
  [[nodiscard]] std::vector<Hits> search(const MatrixView& queries, std::size_t k = 10,
                                         const QueryOptions& options = {}) const;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t count(std::string_view where = "{}",
                                  const CallOptions& options = {}) const;
  [[nodiscard]] bool contains(std::string_view id) const;
  /// Nothing until it is given or the first record is written.
  [[nodiscard]] std::optional<std::size_t> dim() const;
  [[nodiscard]] RecordCursor records(const RecordsOptions& options = {}) const;
  [[nodiscard]] Snapshot snapshot() const;
  [[nodiscard]] CollectionInfo info() const;

  /// Catches up with the file's writer, and returns whether anything changed. Only a read-only
  /// collection can be behind.
  bool refresh(const CallOptions& options = {});

  void set_index(const IndexChoice& index, const CallOptions& options = {});

  /// Deletes every record. The settings stay.
  void clear();

  /// Frees the memory and disk space of deleted and replaced records, and builds the graph anew
  /// without them. A write does so by itself once they are more than a quarter of the records.
  void compact(const CallOptions& options = {});

  /// Writes this moment to another file. If it throws, a file that was at `path` is as before.
  void backup(const std::filesystem::path& path, const CallOptions& options = {}) const;

  /// Waits for a write in progress, and lets go of the file. Later calls throw, except this one.
  /// From a callback of that write, it takes effect as the write ends.
  void close() noexcept;

 private:
  std::unique_ptr<collection::Engine> engine_;
};

}  // namespace nearfield
