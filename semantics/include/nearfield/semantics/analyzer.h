#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "nearfield/semantics/analysis.h"

namespace nearfield::semantics {

namespace detail {
class Engine;
}  // namespace detail

struct AnalyzerOptions {
  /// One device, or "auto". Vulkan is not supported.
  std::string device = "auto";
  /// The least similarity, above 0 and at most 1, at which a clause has a construction.
  float threshold = 0.7F;
};

struct AnalyzeOptions {
  Timeout timeout{};
  Interrupt interrupt{};
};

/// How often results and gold labels agree.
struct Score {
  std::string name{};
  std::size_t gold = 0;
  std::size_t found = 0;
  std::size_t right = 0;

  [[nodiscard]] double precision() const noexcept;
  [[nodiscard]] double recall() const noexcept;
  [[nodiscard]] double f1() const noexcept;
};

/// A model on a device. Thread-safe; copies share it.
class Analyzer {
 public:
  /// Throws kStorageError if the model is unreadable, damaged or of a later format.
  explicit Analyzer(const std::filesystem::path& model, const AnalyzerOptions& options = {});

  /// The results are the same on every device.
  [[nodiscard]] Analysis analyze(const Sentences& sentences,
                                 const AnalyzeOptions& options = {}) const;

  /// An analyzer that also knows this construction, or more examples of it. The main clause of each
  /// example becomes a prototype. Throws kInvalidArgument for one without a verb.
  [[nodiscard]] Analyzer with_construction(const std::string& name,
                                           const Sentences& examples) const;
  [[nodiscard]] std::vector<std::string> constructions() const;

  /// Scores the analysis of `gold` against its gold roles, and against any constructions in its
  /// MISC column. Given `parsed`, which must have the same words, it analyses those trees instead.
  [[nodiscard]] std::vector<Score> evaluate(const Sentences& gold,
                                            const std::optional<Sentences>& parsed = {},
                                            const AnalyzeOptions& options = {}) const;

 private:
  explicit Analyzer(std::shared_ptr<const detail::Engine> engine) : engine_(std::move(engine)) {}

  std::shared_ptr<const detail::Engine> engine_;
};

}  // namespace nearfield::semantics
