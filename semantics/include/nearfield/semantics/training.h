#pragma once

#include <filesystem>

#include "nearfield/types.h"

namespace nearfield::semantics {

struct TrainOptions {
  /// Folders with the XML files of VerbNet 3.4 and of PropBank's frames, at any depth. A malformed
  /// file is skipped, with a warning in the log.
  std::filesystem::path verbnet{};
  std::filesystem::path propbank{};
  /// CoNLL-U with roles, in the layout of Universal Propositions.
  std::filesystem::path treebank{};
  bool skip_bad = false;  ///< As in ReadOptions.
  Progress progress{};
  Timeout timeout{};
  Interrupt interrupt{};
};

/// Writes a model file. If it throws, a file that was at `model` is unchanged.
void train(const std::filesystem::path& model, const TrainOptions& options);

}  // namespace nearfield::semantics
