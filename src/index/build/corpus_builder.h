#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "index/build/segment_builder.h"
#include "index/placement/corpus_impl.h"

namespace nearfield::index {

/// When a builder replaces the codebook of a corpus that keeps its originals.
enum class Training : std::uint8_t { kIfDue, kNever, kAlways };

/// Builds a corpus: a new one, or one that has another's rows and more. If a method throws, no
/// existing corpus has changed.
///
/// It deals the rows out to a SegmentBuilder for each shard. Named devices get even shares. Under
/// "auto" the GPU takes rows while it has room and works, and the host takes the rest; a GPU that
/// fails and cannot give its rows back causes RowsLost.
///
/// A quantized corpus first collects its rows as originals, in a second builder, and quantizes them
/// when it finishes. Once it has dropped its originals, rows are quantized as they come.
class CorpusBuilder {
 public:
  struct Options {
    std::optional<Stream> stream{};
    Progress progress{};
    std::size_t total = 0;  ///< The rows that will be appended, or 0 if that is unknown.
    /// Whether the rows come from a corpus with these settings, and are to stay bit for bit as they
    /// are. For a quantized corpus they are originals or, if it keeps none, packed codes.
    bool were_stored = false;
    bool will_be_quantized = false;  ///< Whether the rows are another corpus's originals.
    Linking linking = Linking::kIfDue;
    Training training = Training::kIfDue;
  };

  /// Starts with no rows, or with `base`. If that is given, its shards must be on
  /// `settings.devices`, and `settings.quantized` must be empty. A codebook in the format is kept.
  /// Throws kOutOfMemory at once if a named device's budget cannot hold its share of the rows.
  CorpusBuilder(CorpusSettings settings, Options options, Cancellation& cancellation,
                VersionPtr base = {});
  /// Starts with the settings and rows of `base`, which must outlive the builder.
  CorpusBuilder(const CorpusImpl& base, Options options, Cancellation& cancellation);

  /// Returns once the rows are stored. Throws kInvalidArgument, naming the first bad one.
  void append(const MatrixView& vectors);

  /// Whether `adopt` may be called: all rows stay on the CPU, and none is to be quantized.
  [[nodiscard]] bool can_adopt() const noexcept;
  /// As SegmentBuilder::adopt.
  void adopt(compute::Block block, std::span<const compute::Factors> factors, RowVerifier verifier);

  /// The base's graphs are kept only if these settings would build the same ones.
  void set_index(const std::optional<Hnsw>& hnsw) { settings_.hnsw = hnsw; }
  /// Offers a graph of the first rows. Several devices each need their own, and ignore it.
  void offer_graph(SeedGraph seed) { offered_ = std::move(seed); }
  /// Starts from the graphs of an earlier version of the base, and not from the base's own.
  void take_graphs(const Version& linked);

  [[nodiscard]] Corpus finish();
  /// Finishes the rows of a builder that has no originals, without making a corpus of them.
  [[nodiscard]] Version finish_version();

 private:
  struct ShardBuilder {
    std::optional<SegmentBuilder> segment;
    RowMap rows;
  };

  // Dealing rows out to the shards.
  void start_shards(VersionPtr base, std::size_t total, bool were_stored);
  void add_shard(compute::Device& device, const Shard& base, std::size_t expected_rows);
  void store(const MatrixView& vectors, std::size_t input_row, const char* stage,
             std::size_t total);
  /// Picks the shard for the next rows, and returns how many of the `left` it takes.
  [[nodiscard]] std::size_t next_share(std::size_t left);
  [[nodiscard]] SeedGraph seed_for(std::size_t device) const;

  // Under "auto", the shards are one on the GPU, one on the host, or both in that order.
  [[nodiscard]] compute::Device& gpu() const noexcept { return *settings_.devices.devices.front(); }
  [[nodiscard]] SegmentBuilder* on_gpu();
  /// Adds the host's shard if there is none yet.
  [[nodiscard]] SegmentBuilder& on_host();
  void start_under_auto();
  [[nodiscard]] std::size_t store_on_gpu(const MatrixView& vectors, std::size_t input_row,
                                         const SegmentBuilder::Report& report);
  /// Moves the blocks `stored` to the host, and drops the GPU's shard. `fault`, if any, is why.
  void leave_gpu(const Blocks& stored, const DeviceFault* fault = nullptr);
  [[nodiscard]] Version finish_under_auto();

  // Quantizing.
  void start_originals(VersionPtr base);
  /// The `count` rows are those of `originals`, and then `more`.
  void update_codebook(Shards originals, const MatrixView& more, std::size_t count);
  /// Starts the shards anew, and stores a code for each original that has none under the current
  /// codebook.
  void quantize(Shards originals, std::size_t total, const char* stage);

  CorpusSettings settings_;
  Options options_;
  Cancellation& cancellation_;
  const CorpusImpl* base_ = nullptr;  ///< Null again once a new codebook has outdated its codes.
  std::size_t base_rows_;
  std::size_t appended_ = 0;
  std::unique_ptr<CorpusBuilder> originals_;
  std::optional<SeedGraph> offered_;

  VersionPtr base_version_;                ///< Held, so that it is not spilled meanwhile.
  std::vector<SegmentPtr> graph_sources_;  ///< The base's segment for each device, or null.
  SegmentPtr mirror_source_;               ///< The mirror that goes with those, or null.
  SegmentBuilder::Options segment_options_;
  std::deque<ShardBuilder> shards_;
  std::size_t current_ = 0;     ///< The shard that has the last row.
  std::size_t stored_ = 0;      ///< The rows in the shards.
  std::size_t final_rows_ = 0;  ///< How many that will be, as far as is known.
  bool is_bulk_load_ = false;   ///< Whether there is no base, and the total is known.
};

}  // namespace nearfield::index
