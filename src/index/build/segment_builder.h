#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "index/hnsw/linking.h"
#include "index/segment/segment.h"

namespace nearfield::index {

/// A graph that a new segment starts from, so that only its further rows need linking.
struct SeedGraph {
  compute::Graph graph{};  ///< Covers some or none of the first rows.
  compute::Device* device = nullptr;
  bool is_foreign = false;  ///< Another library built it, so some rows may be unreachable.
  /// Set for a mended graph, which is linked whatever its lag.
  std::optional<std::vector<LooseRow>> loose{};
};

/// Builds a segment on one device: a new one, or one that has another's rows and more. If a method
/// throws, no existing segment has changed, and the builder must be dropped.
class SegmentBuilder {
 public:
  struct Options {
    std::optional<Stream> stream{};
    std::size_t expected_rows = 0;  ///< About how many rows will be added, or 0 if that is unknown.
    bool were_stored = false;       ///< These two are as in CorpusBuilder::Options.
    bool will_be_quantized = false;
    /// Whether to turn away rows that would leave the device too little memory for searches.
    bool leaves_room = false;
    std::size_t most_block_bytes = SIZE_MAX;
    Linking linking = Linking::kIfDue;
  };
  /// Is told that the rows before number `end` are stored. May be empty.
  using Report = std::function<void(std::size_t end)>;

  /// `base` is on the device, or null.
  SegmentBuilder(compute::Device& device, compute::RowFormat format, const Segment* base,
                 const Options& options, Cancellation& cancellation);
  SegmentBuilder(const SegmentBuilder&) = delete;
  SegmentBuilder& operator=(const SegmentBuilder&) = delete;
  ~SegmentBuilder();

  [[nodiscard]] compute::Device& device() const noexcept { return device_; }
  [[nodiscard]] const Blocks& blocks() const noexcept { return blocks_; }

  /// Validates and stores rows of the right dimension, and waits. Returns how many: all of them,
  /// unless it `leaves_room`. Throws kInvalidArgument for a bad row, numbering them from
  /// `input_row`.
  std::size_t append(const MatrixView& vectors, std::size_t input_row, const Report& report);

  /// Validates stored rows that are on the device, and takes them where they are. `block` has no
  /// norms yet. Codes come with their `factors`. A `verifier` takes the place of the validation.
  void adopt(compute::Block block, std::span<const compute::Factors> factors, RowVerifier verifier,
             std::size_t input_row);

  /// Puts blocks that are on the device before all others.
  void prepend(const Blocks& blocks);

  /// Links the rows that the seed lacks, if Options::linking says so. Takes the builder's
  /// blocks, even if it throws.
  [[nodiscard]] SegmentPtr finish(const std::optional<Hnsw>& hnsw, const SeedGraph& seed,
                                  const Progress& progress);

 private:
  /// Adds up to `wanted` uninitialised rows to the last block, or to a new one. Returns how many.
  [[nodiscard]] std::uint32_t grow(std::size_t wanted);
  [[nodiscard]] bool add_block(std::size_t wanted);
  /// Writes `source` into the last rows of `block`.
  void fill(runtime::Call& call, const compute::Block& block, const MatrixView& source,
            std::size_t input_row, const Report& report);
  void encode(runtime::Call& call, compute::EncodeArgs args);

  compute::Device& device_;
  compute::RowFormat format_;
  Options options_;
  Cancellation& cancellation_;
  Blocks blocks_;
  compute::EventPtr ready_;
  std::shared_ptr<const compute::RowTable> base_table_;
  std::size_t base_rows_ = 0;
  std::size_t added_ = 0;
  std::optional<Block> borrowed_;  ///< The base's last block, while this holds its spare capacity.
  std::shared_ptr<const compute::RowTable> codebook_;  ///< An empty table, for quantizing.
};

}  // namespace nearfield::index
