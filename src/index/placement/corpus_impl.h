// What a Corpus holds: its settings, the placement of its rows, and perhaps their originals.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "index/placement/placement.h"
#include "nearfield/corpus.h"

namespace nearfield::index {

/// Everything about a corpus but its rows.
struct CorpusSettings {
  /// Checks a caller's options, and fills in the default number of subspaces. `quantized`, if
  /// given, takes the place of `storage`. Under Hamming, `dim` counts bits. Sets neither `devices`
  /// nor `hnsw`. Throws kInvalidArgument.
  [[nodiscard]] static CorpusSettings checked(Metric metric, Storage storage,
                                              std::optional<Quantized> quantized, std::size_t dim,
                                              std::optional<bool> sketch = {});

  /// Sets `devices`, or takes the CPU if "auto" chose a GPU that cannot hold the storage. Throws
  /// kInvalidArgument if a named device cannot.
  void place_on(runtime::DeviceChoice choice);

  /// Whether the corpus has originals. Even one that is to have none keeps them until its codebook
  /// is final, in order to train another.
  [[nodiscard]] bool keeps_originals() const noexcept;
  /// The settings with which the originals are stored: a flat corpus that is not quantized.
  [[nodiscard]] CorpusSettings for_originals() const;

  runtime::DeviceChoice devices{};
  compute::RowFormat format{};
  std::optional<Hnsw> hnsw{};
  std::optional<Quantized> quantized{};
};

}  // namespace nearfield::index

namespace nearfield::detail {

/// Immutable, except that `placement` moves the rows between devices. Thread-safe.
struct CorpusImpl : index::CorpusSettings {
  CorpusImpl(index::CorpusSettings settings, index::Version version,
             std::shared_ptr<const CorpusImpl> unquantized);

  [[nodiscard]] const index::CorpusSettings& settings() const noexcept { return *this; }
  /// The originals if there are any, and else the corpus itself.
  [[nodiscard]] const CorpusImpl& most_exact() const noexcept {
    return originals ? *originals : *this;
  }

  std::uint32_t rows;
  index::Placement placement;
  /// For quantized rows: a flat corpus of the same rows before quantization, or null.
  std::shared_ptr<const CorpusImpl> originals;
};

}  // namespace nearfield::detail

namespace nearfield::index {

using detail::CorpusImpl;

[[nodiscard]] Corpus make_corpus(CorpusSettings settings, Version version,
                                 std::shared_ptr<const CorpusImpl> originals = {});

/// Makes the originals of a quantized corpus with these settings. Wherever they are stored, their
/// calls take and give arrays on the same devices as the corpus's own.
[[nodiscard]] std::shared_ptr<const CorpusImpl> make_originals(const CorpusSettings& settings,
                                                               Version version);

}  // namespace nearfield::index
