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
struct CorpusImpl;
}  // namespace detail

struct CorpusOptions {
  Metric metric = Metric::kCosine;
  Storage storage = Storage::kF32;
  IndexChoice index = Index::kFlat;
  /// Where the rows go:
  /// - "cpu", "cuda", "hip", "vulkan" or an id such as "cuda:1": that device, with no fallback.
  /// - A list such as "cuda:0,cuda:1": the rows are sharded across those devices.
  /// - "auto": NEARFIELD_DEVICE if that is set, else the GPU that holds the input, else the best
  ///   device. It falls back to the CPU where that is quicker, or the GPU is full or fails.
  std::string device = "auto";
  std::optional<Stream> stream{};
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
  /// Compression settings, which override `storage`. A compressed `storage` alone takes defaults.
  std::optional<Quantized> quantized{};
  /// Whether f32 or f16 rows get a *sketch*: a copy in 8 bits an element, with which searches read
  /// less. Exact results stay the same to the bit. By default the rows have one while it makes
  /// searches quicker and memory is plentiful.
  std::optional<bool> sketch{};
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
  /// Whether to wait while the rows are checked. If false, bad rows (such as those with NaN) are
  /// not reported, and searches never return them.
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
  /// Whether rows that the CPU holds stay in the file's pages, which processes share. By default
  /// they do if the file is more than half of the memory.
  std::optional<bool> mmap{};
  std::optional<bool> sketch{};  ///< As in CorpusOptions. Files hold no sketch.
};

/// The caller must name the metric, since an hnswlib file does not store it. hnswlib's spaces
/// "cosine", "ip" and "l2" are kCosine, kDot and kEuclidean.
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
  /// The number of zero bytes after each row, which a kernel may read.
  std::size_t padding = 0;
  /// rows x 1, kF32: the Euclidean length of each stored row, under every metric.
  MatrixView norms{};
};

/// The bytes that a corpus keeps alive. Corpora that share storage each count it.
struct CorpusMemory {
  std::size_t device = 0;   ///< Allocated on a GPU.
  std::size_t host = 0;     ///< Allocated on the host.
  std::size_t unused = 0;   ///< The part of `device` and `host` reserved for appended rows.
  std::size_t adopted = 0;  ///< The caller's adopted arrays; not counted in `device` or `host`.
  std::size_t sketch = 0;   ///< The part of `device` and `host` that is a sketch of the rows.
};

struct MemoryEstimate {
  std::size_t device = 0;  ///< What the finished corpus takes, on whichever device holds it.
  std::size_t host = 0;    ///< Host memory that a corpus on a named GPU needs as well.
  std::size_t peak = 0;    ///< The most that the device holds while the corpus is built.
};

struct EstimateOptions {
  Storage storage = Storage::kF32;
  IndexChoice index = Index::kFlat;
  std::optional<Quantized> quantized{};  ///< These three are as in CorpusOptions.
  std::optional<bool> sketch{};
  Metric metric = Metric::kCosine;
};

/// The memory that a corpus of this shape takes where there is plenty. With `sketch = false`, the
/// least that it needs. Touches no device.
[[nodiscard]] MemoryEstimate estimate_memory(std::size_t rows, std::size_t dim,
                                             const EstimateOptions& options = {});

struct LabeledCorpus;

/// An immutable set of vectors on a device, addressed by row number. Copies share the storage.
/// Thread-safe.
class Corpus {
 public:
  /// Returns the next batch, which must live until the next call, or nullopt at the end.
  using BatchSource = std::function<std::optional<MatrixView>()>;

  /// Copies `vectors`, which may have no rows. Throws kInvalidArgument, naming the first row with
  /// NaN, infinity, a value that the storage cannot hold, or only zeros under cosine.
  explicit Corpus(const MatrixView& vectors, const CorpusOptions& options = {});

  /// Like the constructor, but copies one batch at a time. There must be at least one batch, to
  /// give the dimension.
  [[nodiscard]] static Corpus from_batches(const BatchSource& next,
                                           const CorpusOptions& options = {});

  /// Makes a corpus of the caller's kF32 or kF16 arrays without copying them, numbering their rows
  /// consecutively. The elements of a row must be adjacent. The arrays must not change, and must
  /// outlive every corpus made from this one unless they have an `owner`.
  [[nodiscard]] static Corpus adopt(std::span<const MatrixView> arrays,
                                    const AdoptOptions& options = {});

  /// Reads what `save` wrote, or the records of a collection in the order of their last writes.
  /// Throws kStorageError if the file is unreadable or damaged.
  [[nodiscard]] static Corpus load(const std::filesystem::path& path,
                                   const LoadOptions& options = {});

  /// Writes the stored rows and the graph as a collection whose ids are the row numbers. If it
  /// throws, a file that was at `path` is unchanged. Throws kBusy if that file has a writer.
  void save(const std::filesystem::path& path, const CopyOptions& options = {}) const;

  /// Reads an index that hnswlib saved. Elements that are marked as deleted are left out, and the
  /// graph is then rebuilt. Throws kStorageError if the file is unreadable or damaged.
  [[nodiscard]] static LabeledCorpus load_hnswlib(const std::filesystem::path& path,
                                                  const HnswlibOptions& options);

  /// Writes the rows as float32, and the graph, for hnswlib to load. The labels are the row
  /// numbers. If it throws, a file that was at `path` is unchanged.
  void save_hnswlib(const std::filesystem::path& path, const CopyOptions& options = {}) const;

  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] std::size_t dim() const noexcept;
  /// The elements in a vector: `dim()` or, under Hamming, an eighth of that.
  [[nodiscard]] std::size_t cols() const noexcept;
  [[nodiscard]] Metric metric() const noexcept;
  [[nodiscard]] Storage storage() const noexcept;
  /// The compression settings; nullopt for kF32, kF16 and the Hamming metric.
  [[nodiscard]] std::optional<Quantized> quantized() const noexcept;
  [[nodiscard]] Index index() const noexcept;
  /// The graph's settings; nullopt for a flat index.
  [[nodiscard]] std::optional<Hnsw> hnsw() const noexcept;
  /// The CorpusOptions::sketch that it was made with. `memory` tells whether it has one.
  [[nodiscard]] std::optional<bool> sketch() const noexcept;
  /// The id of the device that holds the rows, such as "cpu" or "cuda:0", or a comma-separated list
  /// of ids. Under "auto" it names the GPU as long as any rows are there.
  [[nodiscard]] const std::string& device() const noexcept;

  /// Top-k search: returns the k best rows of each query, or all that pass the filters if those are
  /// fewer. Scores are computed in float32, from the stored row and the unrounded query. A graph
  /// walk is approximate, as is a search of compressed rows; every other search is exact.
  ///
  /// With device queries and device output, the call returns without waiting for the GPU. The
  /// exception is compressed rows with originals, for which it waits unless the originals are on
  /// the device and `options.ef` is set.
  ///
  /// Throws kInvalidArgument, naming the first bad query in a host array.
  Neighbors search(const MatrixView& queries, std::size_t k = 10,
                   const SearchOptions& options = {}) const;

  /// Finds the k nearest neighbours of the corpus's own rows, leaving each out of its own list. The
  /// queries are all rows, or the row numbers in `rows`, where -1 gets an empty list.
  Neighbors neighbors(std::size_t k = 10, const std::optional<MatrixView>& rows = {},
                      const SearchOptions& options = {}) const;

  /// Measures recall@k: the fraction of the exact results that a search with these options finds. A
  /// row that ties with an exact result counts as found. Without queries, it uses up to 1,000 of
  /// the corpus's own rows, as `neighbors` does. Returns 1 if there is nothing to find.
  /// `options.out` must be null.
  [[nodiscard]] double recall(const std::optional<MatrixView>& queries = {}, std::size_t k = 10,
                              const SearchOptions& options = {}) const;

  /// Range search: returns every row that passes the filters and scores at least as well as
  /// `threshold`. Exact on any index. Waits for the device. Leave `options.threshold` and
  /// `options.out` unset.
  [[nodiscard]] Matches within(const MatrixView& queries, float threshold,
                               const SearchOptions& options = {}) const;

  /// The score of every row for every query: queries x size(). A bad query in a device array
  /// gets NaN.
  Array<float> scores(const MatrixView& queries, const ScoresOptions& options = {}) const;

  /// Returns the stored vector for each row number in `rows`, and zeros for -1. Any other number
  /// out of range throws kInvalidArgument in a host array, and gets NaN in a device array.
  Array<float> gather(const MatrixView& rows, const GatherOptions& options = {}) const;
  /// As `gather`, for the Hamming metric: returns the packed bits as bytes, and zeros in place of
  /// NaN. Leave `options.out` unset.
  [[nodiscard]] Array<std::uint8_t> gather_bits(const MatrixView& rows,
                                                const GatherOptions& options = {}) const;

  /// Returns a corpus with `vectors` after the existing rows. The two share storage, and searches
  /// running on this one are unaffected. Graph searches find the new rows at once; they are linked
  /// into the graph in batches. Throws as the constructor does.
  [[nodiscard]] Corpus appended(const MatrixView& vectors, const CopyOptions& options = {}) const;

  /// Returns a corpus that shares these rows and has another index. A graph is rebuilt unless only
  /// `ef_search` differs. Throws for a bad row that was adopted without validation.
  [[nodiscard]] Corpus with_index(const IndexChoice& index, const CopyOptions& options = {}) const;

  /// Returns a corpus on another device, with bit-identical rows and the same graph. Where the rows
  /// are sharded across devices, each shard has its own graph, which is rebuilt.
  [[nodiscard]] Corpus to(std::string_view device, const CopyOptions& options = {}) const;

  [[nodiscard]] Searcher searcher(const SearcherOptions& options = {}) const;
  [[nodiscard]] Prepared prepare(const PrepareOptions& options = {}) const;

  /// Returns an empty set that can hold this corpus's row numbers.
  [[nodiscard]] RowSet row_set() const;

  /// Views of the storage in row order, ready to be read on any stream. Throws kInvalidArgument if
  /// the storage is compressed.
  [[nodiscard]] std::vector<ShardView> shards() const;

  [[nodiscard]] CorpusMemory memory() const;

 private:
  friend struct detail::Access;

  explicit Corpus(std::shared_ptr<const detail::CorpusImpl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const detail::CorpusImpl> impl_;
};

struct LabeledCorpus {
  Corpus corpus;
  std::vector<std::uint64_t> labels{};  ///< One for each row.
};

}  // namespace nearfield
