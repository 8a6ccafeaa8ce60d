#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "index/assembler.h"
#include "index/sample.h"

namespace nearfield::index {

/// Makes a compressed corpus, which is one of codes with one of originals beside it.
///
/// New rows become originals first, and are encoded from there. Whenever the rows have doubled, the
/// codebook is trained again if it has seen too few different rows, or if the rows have drifted
/// from it; the graph is then built anew. Once the originals are dropped, rows are encoded as they
/// come.
class Compressor final : public Maker {
 public:
  Compressor(runtime::Siting siting, compute::RowFormat format, const Quantized& settings,
             const std::optional<Hnsw>& hnsw, Options options, Cancellation& cancellation);
  Compressor(const detail::CorpusState& base, Options options, Cancellation& cancellation);

  /// Rows that `were_stored` are originals, or else records of codes.
  void append(const MatrixView& vectors) override;
  void set_index(const std::optional<Hnsw>& hnsw) override { hnsw_ = hnsw; }
  void offer_graph(compute::Graph graph, compute::Device& holder) override;
  [[nodiscard]] Corpus finish() override;

 private:
  [[nodiscard]] Options options_for_originals() const;
  [[nodiscard]] Sample sample(std::span<const MatrixView> rows, std::size_t total) const;
  /// Trains a codebook, after which the base's codes are of no use.
  void train(const Sample& sample);
  /// Makes the codebook fit `originals`, which are all the rows.
  void update_codebook(std::span<const MatrixView> originals);
  Assembler& start_codes(std::size_t total, bool were_stored, Progress progress);
  void drop_originals(const MatrixView& next);
  void encode(Pieces originals);

  runtime::Siting siting_;
  compute::RowFormat format_;
  Quantized settings_;
  std::optional<Hnsw> hnsw_;
  Options options_;
  Cancellation& cancellation_;
  const detail::CorpusState* base_ = nullptr;  ///< Whose codes go on.
  std::size_t base_rows_ = 0;
  std::size_t added_ = 0;
  std::optional<Assembler> originals_;
  std::optional<Assembler> codes_;
  compute::Graph graph_;
  compute::Device* graph_holder_ = nullptr;
  bool reports_codes_ = true;
};

}  // namespace nearfield::index
