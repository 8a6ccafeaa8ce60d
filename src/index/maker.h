#pragma once

#include <memory>
#include <optional>

#include "index/builder.h"
#include "index/corpus_state.h"

namespace nearfield::index {

/// Makes a corpus on any devices: from nothing, or from another one's rows and more. If anything
/// throws, no existing corpus has changed.
class Maker {
 public:
  using Options = Builder::Options;

  /// `quantized` goes with a format of codes. If that has a codebook, it is not trained again.
  [[nodiscard]] static std::unique_ptr<Maker> start(
      runtime::Siting siting, compute::RowFormat format, const std::optional<Quantized>& quantized,
      const std::optional<Hnsw>& hnsw, const Options& options, Cancellation& cancellation);
  /// `base` must outlive the result.
  [[nodiscard]] static std::unique_ptr<Maker> after(const detail::CorpusState& base,
                                                    const Options& options,
                                                    Cancellation& cancellation);

  Maker() = default;
  Maker(const Maker&) = delete;
  Maker& operator=(const Maker&) = delete;
  virtual ~Maker() = default;

  /// Returns once the rows are stored. Throws kInvalidArgument, naming the first bad one.
  virtual void append(const MatrixView& vectors) = 0;

  /// Keeps the graphs if they would be built alike.
  virtual void set_index(const std::optional<Hnsw>& hnsw) = 0;

  /// Offers a graph of the first rows. Partitions need their own, and so have no use for it.
  virtual void offer_graph(compute::Graph graph, compute::Device& holder) = 0;

  [[nodiscard]] virtual Corpus finish() = 0;
};

}  // namespace nearfield::index
