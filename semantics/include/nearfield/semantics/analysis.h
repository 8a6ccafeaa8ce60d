#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/semantics/sentences.h"

namespace nearfield::semantics {

namespace detail {
struct Findings;
}  // namespace detail

/// The most arguments of one verb. Beyond that, the least confident are dropped.
inline constexpr std::size_t kMaxArguments = 12;

// In the structs below, an empty string or a word number of 0 means that there is none.

/// The words from `first` to `last`, both included.
struct Phrase {
  std::size_t head = 0;
  std::size_t first = 0;
  std::size_t last = 0;
  std::string text{};
};

struct Argument : Phrase {
  std::string role{};   ///< The PropBank role, such as "ARG0" or "ARGM-TMP".
  std::string theta{};  ///< The VerbNet thematic role, such as "Agent".
};

/// A phrase that is understood somewhere else: at its *gap*.
struct Movement : Phrase {
  /// "passive", "wh_question", "relative_clause", "topicalisation" or "raising".
  std::string kind{};
  std::size_t gap_head = 0;  ///< The word that the gap depends on.
  /// The gap's relation to that word: "nsubj", "obj", "iobj", "obl", "advmod", "xcomp" or "nmod".
  std::string gap_relation{};
  std::size_t gap_after = 0;  ///< The word that the gap follows.
};

struct Construction {
  std::string name{};
  float similarity = 0;
};

struct Verb {
  std::size_t word = 0;
  std::string lemma{};  ///< With any particle, as in "give_up".
  std::string voice{};  ///< "active" or "passive".
  std::string roleset{};
  std::vector<std::string> classes{};  ///< VerbNet classes. `frame` comes from the first.
  std::string frame{};                 ///< As in "NP V NP PP.recipient".
  std::vector<Argument> arguments{};   ///< In the order of their heads.
  std::vector<Movement> movements{};
  std::vector<Construction> constructions{};  ///< Best first.
};

struct Sentence {
  std::size_t number = 0;  ///< From 0, among the sentences of its input that were not skipped.
  std::string id{};        ///< The CoNLL-U sent_id.
  std::vector<std::string> words{};
  std::vector<Verb> verbs{};
};

enum class Format : std::uint8_t {
  kJsonLines,  ///< A Sentence on each line.
  kConllu,     ///< The input's ten columns, and roles in the layout of Universal Propositions.
  kText,       ///< For people to read.
};

/// What an Analyzer has found in some sentences. Immutable; copies share the memory.
class Analysis {
 public:
  [[nodiscard]] std::size_t size() const noexcept;
  /// Throws kInvalidArgument if `index` is out of range.
  [[nodiscard]] Sentence sentence(std::size_t index) const;
  [[nodiscard]] const Sentences& input() const noexcept;

  /// The device that did the work.
  [[nodiscard]] const std::string& device() const noexcept;

  /// The analysis as text. `first_number` is added to each sentence's number.
  [[nodiscard]] std::string format(Format format, std::size_t first_number = 0) const;

 private:
  friend detail::Access;
  explicit Analysis(std::shared_ptr<const detail::Findings> findings)
      : findings_(std::move(findings)) {}

  std::shared_ptr<const detail::Findings> findings_;
};

}  // namespace nearfield::semantics
