// Two targets, for the two things that meet in an analysis: CoNLL-U text, and a model's file, whose
// checksum is made to agree.
#include "nearfield/semantics.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "model/model.h"
#include "output/columns.h"
#include "support/temporary.h"
#include "target.h"

namespace nearfield::fuzz {
namespace {

using semantics::Analysis;
using semantics::Analyzer;
using semantics::Format;
using semantics::Sentences;

constexpr const char* kTreebank = NEARFIELD_TEST_DATA "/semantics/treebank.conllu";
constexpr const char* kSuite = NEARFIELD_TEST_DATA "/semantics/suite.conllu";

void use_analysis(const Analysis& analysis) {
  static_cast<void>(analysis.format(Format::kText));
  static_cast<void>(semantics::columns_of(analysis, 0));
  require(split(analysis.format(Format::kJsonLines), "\n").size() == analysis.size() + 1,
          "JSON has a line for each sentence");
}

std::vector<std::string> conllu_seeds() {
  std::vector<std::string> seeds{
      "\xEF\xBB\xBF# newdoc\r\n\r\n# sent_id = a\r\n# propbank = no-up\r\n"
      "1-2\tLet's\t_\t_\t_\t_\t_\t_\t_\t_\r\n"
      "1\tLet\t_\tVERB\t_\tMood=Imp\t0\troot\t_\t_\r\n"
      "2\t's\twe\tPRON\t_\t_\t1\tdobj\t_\t_\r\n"
      "2.1\tgo\tgo\tVERB\t_\t_\t_\t_\t1:xcomp\t_\r\n"};
  for (const char* path : {kTreebank, kSuite}) {
    const std::string text = read_file(path);
    for (const std::string_view sentence : split(text, "\n\n")) {
      seeds.push_back(std::string(sentence) + "\n\n");
    }
  }
  return seeds;
}

bool run_conllu(std::string_view input) {
  static const Analyzer analyzer(NEARFIELD_STORED_MODEL "/model", {.device = "cpu"});
  constexpr ErrorCode kMalformed = ErrorCode::kInvalidArgument;
  const Sentences sentences = Sentences::parse(std::string(input), {.skip_bad = true});
  const bool is_sound =
      succeeds(kMalformed, [&] { static_cast<void>(Sentences::parse(std::string(input))); });
  require(is_sound == sentences.skipped().empty(), "what is skipped is otherwise refused");

  const Analysis analysis = analyzer.analyze(sentences);
  use_analysis(analysis);
  const std::string written = analysis.format(Format::kConllu);
  const Analysis again = analyzer.analyze(Sentences::parse(written));
  require(again.format(Format::kJsonLines) == analysis.format(Format::kJsonLines) &&
              again.format(Format::kConllu) == written,
          "the CoNLL-U that is written reads as its input did");
  succeeds(kMalformed, [&] { static_cast<void>(analyzer.evaluate(sentences, again.input())); });
  succeeds(kMalformed, [&] {
    semantics::ClauseIndex index;
    index.add(analysis);
    static_cast<void>(index.search(analysis));
  });
  return is_sound;
}

/// The stored model without most of its weights, which would draw nearly every mutation.
std::vector<std::string> model_seeds() {
  semantics::Model model = semantics::Model::load(NEARFIELD_STORED_MODEL "/model");
  std::erase(model.sense_weights, 0);
  std::erase_if(model.role_weights, [](const semantics::RoleWeights& weights) {
    return std::ranges::max(weights.of) == 0;
  });
  model.sense_weights.resize(16);
  model.role_weights.resize(16);
  const test::TemporaryFile file;
  model.save(file.path());
  return {file.read()};
}

/// A sample, since every input of the model target has to analyse it.
Sentences some_sentences() {
  const std::string treebank = read_file(kTreebank);
  const std::vector<std::string_view> all = split(treebank, "\n\n");
  std::string sample;
  for (std::size_t index = 0; index < all.size(); index += 6) {
    sample.append(all[index]).append("\n\n");
  }
  return Sentences::parse(sample);
}

bool run_model(std::string_view input) {
  constexpr std::size_t kChecksumOffset = 16;
  constexpr std::size_t kBodyOffset = 24;
  std::string bytes(input);
  if (bytes.size() >= kBodyOffset) {
    const std::uint64_t checksum = XXH3_64bits(&bytes[kBodyOffset], bytes.size() - kBodyOffset);
    std::memcpy(&bytes[kChecksumOffset], &checksum, sizeof(checksum));
  }
  const test::TemporaryFile file;
  file.write(bytes);
  std::optional<Analyzer> analyzer;
  succeeds(ErrorCode::kStorageError, [&] { analyzer = Analyzer(file.path(), {.device = "cpu"}); });
  if (analyzer) {
    static const Sentences sentences = some_sentences();
    const Analysis analysis = analyzer->analyze(sentences);
    use_analysis(analysis);
    require(Sentences::parse(analysis.format(Format::kConllu)).size() == sentences.size(),
            "the CoNLL-U that is written can be read");
    static_cast<void>(analyzer->evaluate(sentences));
  }
  return analyzer.has_value();
}

}  // namespace

Target conllu_target() { return {.name = "conllu", .seeds = conllu_seeds, .run = run_conllu}; }
Target model_target() {
  return {.name = "model", .seeds = model_seeds, .run = run_model, .is_binary = true};
}

}  // namespace nearfield::fuzz
