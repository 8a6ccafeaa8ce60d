// nearfield._core._semantics, which python/nearfield/semantics wraps.
#include "nearfield/semantics.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <tuple>

#include "base/errors.h"
#include "call.h"
#include "module.h"
#include "ndarray.h"
#include "output/columns.h"
#include "struct_class.h"

namespace nearfield::python {
namespace {

using namespace semantics;  // NOLINT(*-using-namespace): all of this file binds it.

template <class T, class Owner>
auto unless_empty(std::string Owner::* member) {
  return [member](const T& self) {
    return (self.*member).empty() ? std::nullopt : std::optional(self.*member);
  };
}

template <class T>
nb::class_<T> with_phrase(nb::class_<T> type) {
  return type.def_ro("head", &T::head)
      .def_ro("first", &T::first)
      .def_ro("last", &T::last)
      .def_ro("text", &T::text);
}

/// Pickles a struct as a tuple of these members. They must be all of its members.
template <class T, auto... kMembers>
void pickle_as() {
  using State = std::tuple<std::remove_cvref_t<decltype(std::declval<T>().*kMembers)>...>;
  nb::borrow<nb::class_<T>>(nb::type<T>())
      .def("__getstate__", [](const T& self) { return State(self.*kMembers...); })
      .def("__setstate__", [](T* self, State state) {
        new (self) T{};
        std::tie(self->*kMembers...) = std::move(state);
      });
}

void bind_pickling() {
  pickle_as<Argument, &Phrase::head, &Phrase::first, &Phrase::last, &Phrase::text, &Argument::role,
            &Argument::theta>();
  pickle_as<Movement, &Phrase::head, &Phrase::first, &Phrase::last, &Phrase::text, &Movement::kind,
            &Movement::gap_head, &Movement::gap_relation, &Movement::gap_after>();
  pickle_as<Construction, &Construction::name, &Construction::similarity>();
  pickle_as<Verb, &Verb::word, &Verb::lemma, &Verb::voice, &Verb::roleset, &Verb::classes,
            &Verb::frame, &Verb::arguments, &Verb::movements, &Verb::constructions>();
  pickle_as<Score, &Score::name, &Score::gold, &Score::found, &Score::right>();
  pickle_as<SimilarClause, &SimilarClause::sentence, &SimilarClause::word,
            &SimilarClause::similarity>();
}

void bind_findings(nb::module_& module) {
  with_phrase(
      struct_class<Argument>(module, "Argument", "A phrase with a role. Words count from 1."))
      .def_ro("role", &Argument::role)
      .def_prop_ro("theta", unless_empty<Argument>(&Argument::theta));
  with_phrase(struct_class<Movement>(module, "Movement",
                                     "A phrase that is interpreted elsewhere, at a gap.")
                  .def_ro("kind", &Movement::kind))
      .def_ro("gap_head", &Movement::gap_head)
      .def_ro("gap_relation", &Movement::gap_relation)
      .def_ro("gap_after", &Movement::gap_after);
  struct_class<Construction>(module, "Construction", "A construction that a clause resembles.")
      .def_ro("name", &Construction::name)
      .def_ro("similarity", &Construction::similarity);
  struct_class<Verb>(module, "Verb", "A verb, and all that was found about its clause.")
      .def_ro("word", &Verb::word)
      .def_ro("lemma", &Verb::lemma)
      .def_ro("voice", &Verb::voice)
      .def_prop_ro("roleset", unless_empty<Verb>(&Verb::roleset))
      .def_ro("classes", &Verb::classes)
      .def_prop_ro("frame", unless_empty<Verb>(&Verb::frame))
      .def_ro("arguments", &Verb::arguments)
      .def_ro("movements", &Verb::movements)
      .def_ro("constructions", &Verb::constructions);
  struct_class<Sentence>(module, "Sentence", "A sentence and its verbs.")
      .def_ro("number", &Sentence::number)
      .def_prop_ro("id", unless_empty<Sentence>(&Sentence::id))
      .def_ro("words", &Sentence::words)
      .def_ro("verbs", &Sentence::verbs);
  struct_class<Score>(module, "Score", "How often results and gold labels agree.")
      .def_ro("name", &Score::name)
      .def_ro("gold", &Score::gold)
      .def_ro("found", &Score::found)
      .def_ro("right", &Score::right)
      .def_prop_ro("precision", &Score::precision)
      .def_prop_ro("recall", &Score::recall)
      .def_prop_ro("f1", &Score::f1);
  struct_class<SimilarClause>(module, "SimilarClause",
                              "An indexed clause: its sentence and its verb.")
      .def_ro("sentence", &SimilarClause::sentence)
      .def_ro("word", &SimilarClause::word)
      .def_ro("similarity", &SimilarClause::similarity);
}

ReadOptions read_options(nb::handle skip_bad) {
  return {.skip_bad = to_flag(skip_bad, "skip_bad"), .interrupt = check_signals};
}

/// Each word is (form, lemma, upos, head, deprel, xpos, feats).
using GivenWords = hint::Argument<
    "collections.abc.Sequence[collections.abc.Sequence[tuple[str, str, str, int, str, str, str]]]">;

Sentences from_words(GivenWords given, hint::Bool skip_bad) {
  std::vector<std::vector<Word>> sentences;
  for (const nb::handle sentence : given) {
    std::vector<Word>& words = sentences.emplace_back();
    for (const nb::handle word : sentence) {
      words.push_back({.form = to_text(word[0], "form"),
                       .lemma = to_text(word[1], "lemma"),
                       .upos = to_text(word[2], "upos"),
                       .head = to_count(word[3], "head", 0),
                       .deprel = to_text(word[4], "deprel"),
                       .xpos = to_text(word[5], "xpos"),
                       .feats = to_text(word[6], "feats")});
    }
  }
  const ReadOptions options = read_options(skip_bad);
  return without_gil([&] { return Sentences::of(sentences, options); });
}

/// A message may quote a path or a file, which need not be UTF-8.
hint::Result<"list[str]"> skipped(const Sentences& self) {
  nb::list messages;
  for (const std::string& message : self.skipped()) {
    messages.append(nb::bytes(message.data(), message.size()).attr("decode")("utf-8", "replace"));
  }
  return messages;
}

struct SharedReader {
  Reader reader;
  std::mutex mutex{};
};

void bind_input(nb::module_& module) {
  final_class<Sentences>(module, "Sentences", "Validated dependency trees, ready to be analysed.")
      .def_static(
          "parse",
          [](hint::Str conllu, hint::Bool skip_bad) {
            std::string text = to_text(conllu, "conllu");
            const ReadOptions options = read_options(skip_bad);
            return without_gil([&] { return Sentences::parse(std::move(text), options); });
          },
          parameter("conllu"), nb::kw_only(), parameter("skip_bad") = false, "Read CoNLL-U text.")
      .def_static(
          "read",
          [](hint::Path path, hint::Bool skip_bad) {
            const std::filesystem::path file = to_path(path);
            const ReadOptions options = read_options(skip_bad);
            return without_gil([&] { return Sentences::read(file, options); });
          },
          parameter("path"), nb::kw_only(), parameter("skip_bad") = false,
          "Read a whole CoNLL-U file.")
      .def_static("_of", from_words, parameter("sentences"), nb::kw_only(),
                  parameter("skip_bad") = false)
      .def("__len__", &Sentences::size)
      .def_prop_ro("skipped", skipped, "A message for each bad sentence that skip_bad left out.");
  final_class<SharedReader>(module, "Reader",
                            "Reads a CoNLL-U file, one batch of sentences at a time.")
      .def(
          "__init__",
          [](SharedReader* self, hint::Path path, hint::Bool skip_bad) {
            const std::filesystem::path file = to_path(path);
            const ReadOptions options = read_options(skip_bad);
            new (self) SharedReader{without_gil([&] { return Reader(file, options); })};
          },
          parameter("path"), nb::kw_only(), parameter("skip_bad") = false)
      .def("next", [](SharedReader& self) {
        return without_gil([&] {
          const std::scoped_lock lock(self.mutex);
          return self.reader.next();
        });
      });
}

nb::bytes format(const Owned<Analysis>& self, hint::Str name, hint::Int first_number) {
  const std::string kind = to_text(name, "format");
  if (kind != "jsonl" && kind != "conllu" && kind != "text") {
    refuse_argument("format", name, R"("jsonl", "conllu" or "text")");
  }
  const Format chosen =
      kind == "jsonl" ? Format::kJsonLines : (kind == "text" ? Format::kText : Format::kConllu);
  const std::size_t first = to_count(first_number, "first_number", 0);
  const std::string text = without_gil([&] { return self->format(chosen, first); });
  return nb::bytes(text.data(), text.size());
}

constexpr const char* kColumnsDoc = R"(Return a row for each verb, as the buffers of Arrow arrays.

Numbers are plain arrays: "sentence" (int64) and "word" (int32). A list column has
"NAME.offsets" (int64), and its items are the columns "NAME.FIELD". A string column has
"NAME.offsets" (int64) and "NAME.bytes" (uint8), and an empty string stands for null. One
with few distinct values also has "NAME.indices" (int32), which point into those strings.)";

hint::Result<"dict[str, numpy.typing.NDArray[typing.Any]]"> columns(const Owned<Analysis>& self,
                                                                    hint::Int first_number) {
  const std::size_t first = to_count(first_number, "first_number", 0);
  nb::dict arrays;
  for (const auto& [name, view] : without_gil([&] { return columns_of(*self, first); })) {
    arrays[name.c_str()] = to_numpy(reshaped(view, {view.cols}));
  }
  return arrays;
}

void bind_analysis(nb::module_& module) {
  using Self = Owned<Analysis>;
  final_class<Self>(module, "Analysis", "The verbs that were found in a batch of sentences.")
      .def("__len__", [](const Self& self) { return self->size(); })
      .def(
          "sentence",
          [](const Self& self, hint::Int index) {
            return self->sentence(to_count(index, "index", 0));
          },
          parameter("index"))
      .def_prop_ro("input", [](const Self& self) { return self->input(); })
      .def_prop_ro("device", [](const Self& self) { return self->device(); })
      .def("format", format, parameter("format"), parameter("first_number") = 0,
           R"(Return UTF-8 text in the format "jsonl", "conllu" or "text".)")
      .def("columns", columns, parameter("first_number") = 0, kColumnsDoc);
  final_class<ClauseIndex>(module, "ClauseIndex", "Finds clauses that are similar to an example.")
      .def(nb::init<>())
      .def(
          "add",
          [](ClauseIndex& self, const Self& analysis) {
            without_gil([&] { self.add(*analysis); });
          },
          nb::arg("analysis"))
      .def("__len__",
           [](const ClauseIndex& self) { return without_gil([&] { return self.size(); }); })
      .def(
          "search",
          [](const ClauseIndex& self, const Self& example, hint::Int k, hint::Int word) {
            const std::size_t count = to_count(k, "k");
            const std::size_t verb = to_count(word, "word", 0);
            return without_gil([&] { return self.search(*example, count, verb); });
          },
          nb::arg("example"), parameter("k") = 10, parameter("word") = 0);
}

void bind_analyzer(nb::module_& module) {
  using Self = Owned<Analyzer>;
  final_class<Self>(module, "Analyzer", "A model, loaded on a device.")
      .def(
          "__init__",
          [](Self* self, hint::Path model, hint::Device device, hint::Float threshold) {
            const std::filesystem::path path = to_path(model);
            const AnalyzerOptions options{to_device(device),
                                          static_cast<float>(to_number(threshold, "threshold"))};
            new (self) Self(without_gil([&] { return Analyzer(path, options); }));
          },
          parameter("model"), nb::kw_only(), parameter("device") = "auto",
          parameter("threshold") = 0.7)
      .def(
          "analyze",
          [](const Self& self, const Sentences& sentences, hint::Seconds timeout) {
            const AnalyzeOptions options{to_timeout(timeout), check_signals};
            return Owned(without_gil([&] { return self->analyze(sentences, options); }));
          },
          nb::arg("sentences"), nb::kw_only(), option("timeout"))
      .def(
          "with_construction",
          [](const Self& self, hint::Str name, const Sentences& examples) {
            const std::string text = to_text(name, "name");
            return Self(without_gil([&] { return self->with_construction(text, examples); }));
          },
          parameter("name"), nb::arg("examples"))
      .def_prop_ro("constructions", [](const Self& self) { return self->constructions(); })
      .def(
          "evaluate",
          [](const Self& self, const Sentences& gold, const std::optional<Sentences>& parsed) {
            return without_gil(
                [&] { return self->evaluate(gold, parsed, {.interrupt = check_signals}); });
          },
          nb::arg("gold"), option("parsed"));
}

void train_model(hint::Path model, hint::Path verbnet, hint::Path propbank, hint::Path treebank,
                 hint::Bool skip_bad, hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  const std::filesystem::path path = to_path(model);
  const TrainOptions options{.verbnet = to_path(verbnet),
                             .propbank = to_path(propbank),
                             .treebank = to_path(treebank),
                             .skip_bad = to_flag(skip_bad, "skip_bad"),
                             .progress = call.progress(progress),
                             .timeout = to_timeout(timeout),
                             .interrupt = check_signals};
  without_gil([&] { train(path, options); });
}

void bind_library(nb::module_& module) {
  bind_findings(module);
  bind_pickling();
  bind_input(module);
  bind_analysis(module);
  bind_analyzer(module);
  module.def("train", train_model, parameter("model"), nb::kw_only(), parameter("verbnet"),
             parameter("propbank"), parameter("treebank"), parameter("skip_bad") = false,
             option("progress"), option("timeout"));
}

}  // namespace

void bind_semantics(nb::module_& core) {
  nb::module_ module = core.def_submodule("_semantics");
  bind_as("nearfield.semantics", module, bind_library);
}

}  // namespace nearfield::python
