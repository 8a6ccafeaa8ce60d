// The linguistic library on devices. What it finds is tested from Python.
#include "nearfield/semantics.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "support/auto_test.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

using semantics::Analysis;
using semantics::Analyzer;
using semantics::Sentences;
using semantics::Word;

const std::filesystem::path& toy_model() {
  static const TemporaryFile file;
  static const std::filesystem::path path = [] {
    const std::filesystem::path data = NEARFIELD_TEST_DATA "/semantics";
    semantics::train(file.path(), {.verbnet = data / "verbnet",
                                   .propbank = data / "propbank",
                                   .treebank = data / "treebank.conllu"});
    return file.path();
  }();
  return path;
}

/// Any word may depend on any other in any way, as no parser would have it.
Sentences random_trees(std::size_t count, std::size_t most_words) {
  constexpr std::array kLemmas{"give", "be",  "seem", "run",   "up", "to",   "who", "which",
                               "that", "way", "if",   "there", "by", "have", "?",   "into"};
  constexpr std::array kParts{"VERB", "VERB", "AUX", "NOUN", "PRON", "ADP", "ADJ"};
  constexpr std::array kTags{"VB", "VBD", "VBN", "VBG", "MD", ""};
  constexpr std::array kRelations{"nsubj", "nsubj:pass", "obj",       "iobj", "xcomp",
                                  "ccomp", "obl",        "expl",      "cop",  "aux",
                                  "mark",  "case",       "acl:relcl", "conj", "advcl",
                                  "punct", "advmod",     "nmod:poss", "det",  "compound:prt"};
  std::mt19937 chance(count);
  const auto pick = [&](const auto& choices) { return choices[chance() % choices.size()]; };
  std::vector<std::vector<Word>> trees(count);
  for (std::vector<Word>& words : trees) {
    words.resize(1 + chance() % most_words);
    std::vector<std::size_t> order(words.size());
    std::iota(order.begin(), order.end(), 1);
    std::ranges::shuffle(order, chance);
    const std::size_t most_heads = 1 + chance() % words.size();
    for (std::size_t index = 0; index < words.size(); ++index) {
      const char* lemma = pick(kLemmas);
      words[order[index] - 1] = {lemma,
                                 lemma,
                                 pick(kParts),
                                 index > 0 ? order[chance() % std::min(index, most_heads)] : 0,
                                 index > 0 ? pick(kRelations) : "root",
                                 pick(kTags)};
    }
  }
  return Sentences::of(trees);
}

std::string written(const Analysis& analysis) {
  return analysis.format(semantics::Format::kJsonLines);
}

Analysis on_cpu(const Sentences& sentences) {
  return Analyzer(toy_model(), {.device = "cpu"}).analyze(sentences);
}

class Semantics : public AutoTest {
 protected:
  void SetUp() override {
    AutoTest::SetUp();
    if (device().location().kind == Location::Kind::kVulkan) {
      EXPECT_ERROR(Analyzer(toy_model(), {.device = device().id()}), .says = {"Vulkan"});
      EXPECT_EQ(Analyzer(toy_model()).analyze(random_trees(3, 9)).device(), "cpu");
      GTEST_SKIP() << "there is no kernel for Vulkan";
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Semantics, ::testing::ValuesIn(expected_devices()), DeviceTest::name);

TEST_P(Semantics, AnyTreeGivesPhrasesWithinItsSentence) {
  const Analysis analysis = Analyzer(toy_model()).analyze(random_trees(sized(3000, 300), 90));
  std::size_t phrases = 0;
  for (std::size_t index = 0; index < analysis.size(); ++index) {
    const semantics::Sentence sentence = analysis.sentence(index);
    const auto check = [&](const semantics::Phrase& phrase) {
      ++phrases;
      EXPECT_TRUE(1 <= phrase.first && phrase.first <= phrase.head && phrase.head <= phrase.last &&
                  phrase.last <= sentence.words.size())
          << "sentence " << index;
    };
    for (const semantics::Verb& verb : sentence.verbs) {
      std::ranges::for_each(verb.arguments, check);
      std::ranges::for_each(verb.movements, check);
      for (const semantics::Movement& movement : verb.movements) {
        EXPECT_LE(std::max(movement.gap_head, movement.gap_after), sentence.words.size());
      }
    }
  }
  EXPECT_GT(phrases, analysis.size());
}

TEST_P(Semantics, TheDeviceAgreesWithTheCpuOverSeveralSteps) {
  for (const Sentences& sentences : {random_trees(0, 1), random_trees(sized(14'000, 50), 40),
                                     random_trees(sized(3, 1), semantics::kMaxWords)}) {
    const Analysis analysis = Analyzer(toy_model(), {.device = gpu().id()}).analyze(sentences);
    EXPECT_EQ(analysis.device(), gpu().id());
    EXPECT_TRUE(written(analysis) == written(on_cpu(sentences)));
  }
}

TEST_P(Semantics, TheCpuAnswersWhenAnyStepOfTheGpuFails) {
  const Sentences sentences = random_trees(50, 20);
  const std::string expected = written(on_cpu(sentences));
  for (const ErrorCode code : {ErrorCode::kDeviceError, ErrorCode::kOutOfMemory}) {
    for (std::size_t steps = 0; !HasFailure(); ++steps) {
      trim();
      const Analyzer analyzer(toy_model());
      gpu().fail_after(steps, code, SIZE_MAX);
      const Analysis analysis = analyzer.analyze(sentences);
      EXPECT_TRUE(written(analysis) == expected) << steps;
      if (!revive()) {
        EXPECT_GT(steps, 0U);
        EXPECT_EQ(analysis.device(), gpu().id());
        break;
      }
    }
  }
  EXPECT_GT(routing().fallbacks, 0U);
}

TEST_P(Semantics, MeasuredTimesChooseTheDeviceAndChangeNoFinding) {
  const Sentences sentences = random_trees(20, 9);
  configure({.gpu_threshold = kMeasuredThreshold});
  const Analysis analysis = Analyzer(toy_model()).analyze(sentences);
  EXPECT_TRUE(written(analysis) == written(on_cpu(sentences)));
  EXPECT_EQ(routing().to_cpu + routing().to_gpu, 1U);
}

TEST_P(Semantics, ANamedDeviceDoesNotFallBack) {
  const Analyzer analyzer(toy_model(), {.device = gpu().id()});
  trim();
  gpu().fail_after(0, ErrorCode::kDeviceError, SIZE_MAX);
  EXPECT_ERROR(analyzer.analyze(random_trees(50, 20)), .code = ErrorCode::kDeviceError);
}

}  // namespace
}  // namespace nearfield::test
