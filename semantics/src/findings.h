#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "access.h"
#include "prototypes.h"
#include "runner.h"

namespace nearfield::semantics::detail {

/// The state behind an Analyzer.
class Engine {
 public:
  std::shared_ptr<const Runner> runner;
  std::shared_ptr<const Prototypes> prototypes;
};

/// The state behind an Analysis: a finding for each predicate of its input.
struct Findings {
  [[nodiscard]] const Batch& batch() const { return Access::batch(input); }
  [[nodiscard]] const Model& model() const { return engine->runner->model(); }
  [[nodiscard]] std::span<const Finding> all() const {
    return {memory.host<Finding>(), batch().predicates.size()};
  }

  /// Calls `visit(verb, finding)` for each verb of a sentence.
  template <class Visit>
  void for_verbs(std::size_t sentence, Visit visit) const {
    for (auto index = batch().starts[sentence].predicate;
         index < batch().starts[sentence + 1].predicate; ++index) {
      visit(batch().predicates[index].verb, all()[index]);
    }
  }

  /// The finding for the verb numbered `word` or, if `word` is 0, for the main clause or else the
  /// first. Null if there is none.
  [[nodiscard]] const Finding* of_verb(std::size_t sentence, std::size_t word) const;

  std::shared_ptr<const Engine> engine;
  Sentences input;
  compute::Buffer memory;
  const std::string* device;
};

}  // namespace nearfield::semantics::detail
