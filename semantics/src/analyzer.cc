#include "nearfield/semantics/analyzer.h"

#include <simdjson.h>

#include <utility>

#include "base/errors.h"
#include "findings.h"
#include "input/lemmas.h"

namespace nearfield::semantics {

using detail::Access;
using detail::Engine;

const Finding* detail::Findings::of_verb(std::size_t sentence, std::size_t word) const {
  const Tree tree = batch().tree(sentence);
  const Finding* chosen = nullptr;
  for_verbs(sentence, [&](Id verb, const Finding& finding) {
    const bool is_main = tree[clause_of(tree, verb).head].head == 0;
    chosen = (word != 0 ? verb == word : is_main || chosen == nullptr) ? &finding : chosen;
  });
  return chosen;
}

Analyzer::Analyzer(const std::filesystem::path& model, const AnalyzerOptions& options) {
  auto prototypes = std::make_shared<const Prototypes>(options.threshold);
  engine_ = std::make_shared<const Engine>(Engine{
      std::make_shared<const Runner>(Model::load(model), options.device), std::move(prototypes)});
}

Analysis Analyzer::analyze(const Sentences& sentences, const AnalyzeOptions& options) const {
  Cancellation cancellation(options.timeout, options.interrupt);
  const Sentences input = with_lemmas(sentences, engine_->runner->model().lexicon(), cancellation);
  const detail::Batch& batch = Access::batch(input);
  compute::Buffer memory = runtime::cpu_device().allocator().allocate(
      batch.predicates.size() * sizeof(Finding), compute::Purpose::kResults);
  const compute::Device& device = engine_->runner->run(batch, memory.host<Finding>(), cancellation);
  auto findings = std::make_shared<const detail::Findings>(
      detail::Findings{engine_, input, std::move(memory), &device.id()});
  engine_->prototypes->search(findings->all());
  return Access::make<Analysis>(std::move(findings));
}

Analyzer Analyzer::with_construction(const std::string& name, const Sentences& examples) const {
  if (name.empty() || !simdjson::validate_utf8(name.data(), name.size()) || examples.size() == 0) {
    refuse("a construction needs a name in UTF-8, and at least one example");
  }
  const Analysis analysis = analyze(examples);
  std::vector<Pattern> patterns;
  for (std::size_t example = 0; example < examples.size(); ++example) {
    const Finding* main = Access::findings(analysis).of_verb(example, 0);
    if (main == nullptr) {
      refuse_row("example", example, "has no verb");
    }
    patterns.push_back(main->pattern);
  }
  return Analyzer(std::make_shared<const Engine>(Engine{
      engine_->runner, std::make_shared<const Prototypes>(*engine_->prototypes, name, patterns)}));
}

std::vector<std::string> Analyzer::constructions() const { return engine_->prototypes->names(); }

}  // namespace nearfield::semantics
