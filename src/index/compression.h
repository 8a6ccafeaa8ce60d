// The rules of compressed storage: its settings, and where its originals are.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "index/corpus_state.h"
#include "nearfield/quantized.h"

namespace nearfield::index {

/// What the options of a call ask for, checked; nothing for a storage that is not compressed.
[[nodiscard]] std::optional<Quantized> compression_settings(Storage storage,
                                                            const std::optional<Quantized>& given);

/// The format of rows that are stored so. It fills in the subspaces that are left to nearfield.
/// Throws kInvalidArgument.
[[nodiscard]] compute::RowFormat format_for(Metric metric, Storage storage,
                                            std::optional<Quantized>& quantized, std::size_t dim);

/// `siting`, or the CPU if "auto" has chosen a GPU that cannot hold the storage. Throws
/// kInvalidArgument for a named one.
[[nodiscard]] runtime::Siting siting_for(runtime::Siting siting, Storage storage);

/// Even a corpus that is to have none keeps its originals while they may train another codebook.
[[nodiscard]] bool keeps_originals(const Quantized& settings,
                                   const compute::RowFormat& codes) noexcept;
[[nodiscard]] compute::RowFormat originals_format(const Quantized& settings,
                                                  const compute::RowFormat& codes) noexcept;
/// Where they are stored, if the codes are at `codes`.
[[nodiscard]] runtime::Siting originals_siting(const Quantized& settings,
                                               const runtime::Siting& codes);
/// A corpus of the originals. Wherever they are, its calls take the arrays that the codes' calls
/// do.
[[nodiscard]] std::shared_ptr<const detail::CorpusState> serve_originals(const Quantized& settings,
                                                                         runtime::Siting codes,
                                                                         Arrangement arrangement);

}  // namespace nearfield::index
