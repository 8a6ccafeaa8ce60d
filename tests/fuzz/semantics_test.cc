// What the linguistic library must go on reading: a released model, and unusual CoNLL-U.
#include "nearfield/semantics.h"

#include <gtest/gtest.h>

#include <string>

#include "base/errors.h"
#include "model/model.h"
#include "support/temporary.h"
#include "target.h"

namespace nearfield::fuzz {
namespace {

using semantics::Format;
using semantics::Sentences;

semantics::Analysis analyze(const Sentences& sentences) {
  return semantics::Analyzer(NEARFIELD_STORED_MODEL "/model", {.device = "cpu"}).analyze(sentences);
}

/// A line for each verb, with what comes from the model and not from rules.
std::string model_findings(const semantics::Analysis& analysis) {
  std::string lines;
  for (std::size_t index = 0; index < analysis.size(); ++index) {
    for (const semantics::Verb& verb : analysis.sentence(index).verbs) {
      lines += concat(index, " ", verb.word, " ", verb.roleset, " [", verb.frame, "]");
      for (const std::string& name : verb.classes) {
        lines += " " + name;
      }
      for (const semantics::Argument& argument : verb.arguments) {
        lines += concat(" ", argument.head, ":", argument.role, ":", argument.theta);
      }
      lines += '\n';
    }
  }
  return lines;
}

TEST(StoredModel, Format1GivesTheAnalysisThatItGaveAtItsRelease) {
  EXPECT_EQ(model_findings(analyze(Sentences::read(NEARFIELD_STORED_MODEL "/sentences.conllu"))),
            read_file(NEARFIELD_STORED_MODEL "/findings.txt"));
}

TEST(Conllu, TagsAndRelationsAreReadInAnyCase) {
  const auto passive = [](const char* aux, const char* subject, const char* helper) {
    const std::vector<std::vector<semantics::Word>> sentences{{{"It", "it", "PRON", 3, subject},
                                                               {"was", "be", aux, 3, helper},
                                                               {"seen", "see", "VERB", 0, "ROOT"}}};
    return analyze(Sentences::of(sentences)).format(Format::kJsonLines);
  };
  const std::string usual = passive("AUX", "nsubj:pass", "aux:pass");
  EXPECT_NE(usual.find(R"("voice":"passive")"), std::string::npos);
  EXPECT_EQ(passive("aux", "NSUBJ:PASS", "AuxPass"), usual);
}

TEST(Conllu, CommentsThatStandAloneAreWrittenInTheirPlaces) {
  const std::string sentence = "# sent_id = a\n1\tHi\thi\tINTJ\t_\t_\t0\troot\t_\t_\t_\n\n";
  const std::string document = "# newdoc\n# title = T\n\n# newpar\n\n" + sentence + sentence;
  std::string several_pieces;
  while (several_pieces.size() < 600'000) {
    several_pieces += document;
  }
  for (const std::string& text :
       {std::string("# newdoc\n\n"), document + "# end\n\n", several_pieces}) {
    EXPECT_TRUE(analyze(Sentences::parse(text)).format(Format::kConllu) == text);
  }
  const Sentences with_bad = Sentences::parse("# a\n\n# b\nbad\n\n# c\xFF\n\n", {.skip_bad = true});
  EXPECT_EQ(analyze(with_bad).format(Format::kConllu), "# a\n\n");
}

// Each verb would try every frame for every reading, which takes too large a file for the fuzzer.
TEST(CraftedFile, AModelWhoseReadingsRepeatItsFramesIsRefused) {
  semantics::Model model = semantics::Model::load(NEARFIELD_STORED_MODEL "/model");
  model.frames.resize(10'000);
  model.readings.assign(10'000, {.name = 0, .first_frame = 0, .frames = 10'000, .thetas = {}});
  model.senses.back().first_reading = 0;
  model.senses.back().readings = 10'000;
  const test::TemporaryFile file;
  model.save(file.path());
  EXPECT_FALSE(succeeds(ErrorCode::kStorageError, [&] {
    const semantics::Analyzer analyzer(file.path(), {.device = "cpu"});
  }));
}

}  // namespace
}  // namespace nearfield::fuzz
