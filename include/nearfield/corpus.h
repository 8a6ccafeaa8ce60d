#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nearfield/array.h"
#include "nearfield/index.h"
#include "nearfield/matrix_view.h"
#include "nearfield/prepared.h"
#include "nearfield/quantized.h"
#include "nearfield/row_set.h"
#include "nearfield/search.h"
#include "nearfield/searcher.h"
#include "nearfield/types.h"

namespace nearfield {

namespace detail {
class CorpusState;
}  // namespace detail

struct CorpusOptions {
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  IndexChoice index = Index::kFlat;
  /// "cpu", "cuda", "hip", "vulkan" or an id such as "cuda:1" is used or throws, and a list such as
  /// "cuda:0,cuda:1" gives each a share of the rows. "auto" means NEARFIELD_DEVICE if that is set.
  /// Else it takes the GPU that holds the input, or the best device, and turns to the CPU wherever
  /// that is quicker, or the GPU is full or fails.
  std::string device = "auto";
  std::optional<Stream> stream{};
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
  /// If given, it takes the place of `storage`, whose compressed kinds have the default settings.
  std::optional<Quantized> quantized{};
};

/// For the calls that make one corpus from another.
struct CopyOptions {
  std::optional<Stream> stream{};
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

struct AdoptOptions {
  Metric metric = Metric::kCosine;
  /// Whether to wait for the rows to be checked. Without the check, bad rows are never found.
  bool validate = true;
  std::optional<Stream> stream{};
  Interrupt interrupt{};
  Timeout timeout{};
};

struct LoadOptions {
  std::string device = "auto";
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

/// An hnswlib file does not say what its metric is: "cosine", "ip" (kDot) or "l2" (kEuclidean).
struct HnswlibOptions {
  std::size_t dim = 0;
  Metric metric = Metric::kCosine;
  std::string device = "auto";
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

struct GatherOptions {
  bool normalize = false;
  Output output = Output::kAuto;
  const Array<float>* out = nullptr;
  std::optional<Stream> stream{};
  Interrupt interrupt{};
  Timeout timeout{};
};

struct ScoresOptions {
  Output output = Output::kAuto;
  const Array<float>* out = nullptr;
  std::optional<Stream> stream{};
  Timeout timeout{};
  Interrupt interrupt{};
};

/// Consecutive stored rows, for the caller's own kernels. Its views keep the storage alive.
struct ShardView {
  std::string device{};
  std::size_t first_row = 0;
  /// The rows, as kF32 or kF16. Under cosine they need not have unit length: divide by `norms`.
  MatrixView vectors{};
  /// Bytes of zeros that follow each row and may be read.
  std::size_t padding = 0;
  /// rows x 1, kF32: the Euclidean length of each stored row, under every metric.
  MatrixView norms{};
};

/// The bytes that a corpus keeps alive. Corpora that share storage each count it.
struct CorpusMemory {
  std::size_t device = 0;   ///< Allocated on a GPU.
  std::size_t host = 0;     ///< Allocated on the host.
  std::size_t unused = 0;   ///< The part of those that is room for appended rows.
  std::size_t adopted = 0;  ///< The caller's arrays, which are not part of those.
};

struct MemoryEstimate {
  std::size_t device = 0;  ///< What the finished corpus takes, on whichever device holds it.
  std::size_t host = 0;    ///< What a corpus on a named GPU keeps on the host besides.
  std::size_t peak = 0;    ///< The most that the device holds while the corpus is built.
};

struct EstimateOptions {
  Storage storage = Storage::kF32;
  IndexChoice index = Index::kFlat;
  std::optional<Quantized> quantized{};  ///< As in CorpusOptions.
};

/// The memory that a corpus of this shape needs. Touches no device.
[[nodiscard]] MemoryEstimate estimate_memory(std::size_t rows, std::size_t dim,
                                             const EstimateOptions& options = {});

struct LabeledCorpus;

/// An immutable set of vectors on a device, addressed by row number. Copies share the storage.
/// Thread-safe.
class Corpus {
 public:
  /// Returns the next batch, which must live until the next call, or nothing at the end.
  using BatchSource = std::function<std::optional<MatrixView>()>;

  /// Copies `vectors`, which may have no rows. Throws kInvalidArgument, naming the first row with
  /// NaN, infinity, a value that the storage cannot hold, or only zeros under cosine.
  explicit Corpus(const MatrixView& vectors, const CorpusOptions& options = {});

  /// The same from batches, one at a time. There must be at least one, to give the dimension.
  [[nodiscard]] static Corpus from_batches(const BatchSource& next,
                                           const CorpusOptions& options = {});

  /// Searches the caller's kF32 or kF16 arrays where they are, numbering their rows consecutively.
  /// The elements of a row must be adjacent. The arrays must not change, and must outlive every
  /// corpus made from this one unless they have an `owner`.
  [[nodiscard]] static Corpus adopt(std::span<const MatrixView> arrays,
                                    const AdoptOptions& options = {});

  /// Reads what `save` wrote, or the records of a collection in the order of their last writes.
  /// Throws kStorageError if the file is unreadable or damaged.
  [[nodiscard]] static Corpus load(const std::filesystem::path& path,
                                   const LoadOptions& options = {});

  /// Writes the stored rows and the graph as a collection whose ids are the row numbers. If it
  /// throws, a file that was at `path` is as before. Throws kBusy if that has a writer.
  void save(const std::filesystem::path& path, const CopyOptions& options = {}) const;

  /// Reads an index that hnswlib saved. Elements that are marked as deleted are left out, and the
  /// graph is then built anew. Throws kStorageError if the file is unreadable or damaged.
  [[nodiscard]] static LabeledCorpus load_hnswlib(const std::filesystem::path& path,
                                                  const HnswlibOptions& options);

  /// Writes the rows as float32, and the graph, for hnswlib to load. Its labels are the row
  /// numbers. If it throws, a file that was at `path` is as before.
  void save_hnswlib(const std::filesystem::path& path, const CopyOptions& options = {}) const;

  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] std::size_t dim() const noexcept;
  [[nodiscard]] Metric metric() const noexcept;
  [[nodiscard]] Storage storage() const noexcept;
  /// The compression's settings; nothing for kF32 and kF16.
  [[nodiscard]] std::optional<Quantized> quantized() const noexcept;
  [[nodiscard]] Index index() const noexcept;
  /// The graph's settings; nothing for a flat index.
  [[nodiscard]] std::optional<Hnsw> hnsw() const noexcept;
  /// The id of the device that holds the rows, such as "cpu" or "cuda:0", or the ids with commas.
  /// Under "auto" it is the GPU while that holds any.
  [[nodiscard]] const std::string& device() const noexcept;

  /// The min(k, eligible) best rows of each query. The stored rows are ranked against the unrounded
  /// query by a directly computed float32 score. A walk along a graph may miss some of the best,
  /// as may a search of compressed rows; every other search is exact. With device queries and
  /// device output the host does not wait, except for compressed rows with originals. For those it
  /// waits unless the originals are on the device and `options.ef` is set. Throws kInvalidArgument,
  /// naming the first bad query in a host array.
  Neighbors search(const MatrixView& queries, std::size_t k = 10,
                   const SearchOptions& options = {}) const;

  /// Searches for the corpus's own rows, leaving each out of its own list: for all of them, or
  /// for the elements of `rows`, a matrix of integers in which -1 gets an empty list.
  Neighbors neighbors(std::size_t k = 10, const std::optional<MatrixView>& rows = {},
                      const SearchOptions& options = {}) const;

  /// The share of an exact search's results that a search with these options finds, where a tie is
  /// as good as the row that it stands in for. Without queries, it takes up to 1,000 of the
  /// corpus's own rows, as `neighbors` does. It is 1 if there is nothing to find. `out` must be
  /// empty.
  [[nodiscard]] double recall(const std::optional<MatrixView>& queries = {}, std::size_t k = 10,
                              const SearchOptions& options = {}) const;

  /// Every eligible row that scores at least as well as `threshold`, exactly, on any index. Waits
  /// for the device. The options' own `threshold` and `out` must be empty.
  [[nodiscard]] Matches within(const MatrixView& queries, float threshold,
                               const SearchOptions& options = {}) const;

  /// The score of every row for every query: queries x size(). A bad query in a device array
  /// gets NaN.
  Array<float> scores(const MatrixView& queries, const ScoresOptions& options = {}) const;

  /// The stored row for each element of `rows`, a matrix of integers; zeros for -1. Any other
  /// number out of range throws kInvalidArgument in a host array, and gets NaN in a device array.
  Array<float> gather(const MatrixView& rows, const GatherOptions& options = {}) const;

  /// Returns a corpus with `vectors` after the existing rows. The two share storage, and searches
  /// running on this one are unaffected. A graph finds the new rows at once, and links them when
  /// enough have gathered. Throws as the constructor does.
  [[nodiscard]] Corpus appended(const MatrixView& vectors, const CopyOptions& options = {}) const;

  /// The same rows, in shared storage, with another index. A graph is built anew unless only
  /// `ef_search` differs. Throws for a bad row that was adopted without validation.
  [[nodiscard]] Corpus with_index(const IndexChoice& index, const CopyOptions& options = {}) const;

  /// The same stored rows, bit for bit, and the same graph, on another device. Partitions have
  /// graphs of their own, which are built anew.
  [[nodiscard]] Corpus to(std::string_view device, const CopyOptions& options = {}) const;

  [[nodiscard]] Searcher searcher(const SearcherOptions& options = {}) const;
  [[nodiscard]] Prepared prepare(const PrepareOptions& options = {}) const;

  /// An empty set that can hold this corpus's rows.
  [[nodiscard]] RowSet row_set() const;

  /// The storage in row order, ready to be read on any stream. Throws kInvalidArgument if it is
  /// compressed.
  [[nodiscard]] std::vector<ShardView> shards() const;

  [[nodiscard]] CorpusMemory memory() const;

 private:
  friend struct detail::Access;

  explicit Corpus(std::shared_ptr<const detail::CorpusState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::CorpusState> state_;
};

struct LabeledCorpus {
  Corpus corpus;
  std::vector<std::uint64_t> labels{};  ///< One for each row.
};

}  // namespace nearfield
