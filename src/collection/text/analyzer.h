// Turns text into the terms that a text field indexes and searches.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collection/text/stop_words.h"
#include "collection/text/tokenizer.h"
#include "collection/text/weighted_term.h"

struct sb_stemmer;

namespace nearfield::collection {

/// Throws kInvalidArgument for a language that Snowball lacks, with a list of those that it has.
void check_language(const std::optional<std::string>& language);

/// Tokenizes, drops stop words, and stems. Cheap to make, and not thread-safe.
class Analyzer {
 public:
  /// With no language, it drops and stems no word. A language must pass `check_language`.
  explicit Analyzer(const std::optional<std::string>& language);

  /// Differs between builds that may give one text different terms.
  [[nodiscard]] static std::uint64_t fingerprint();

  /// Appends a term with the weight 1 for each occurrence in a record's text. Returns the text's
  /// length for BM25: its words that are not stop words, and its characters of scripts without
  /// spaces.
  std::uint32_t add_record_terms(std::string_view text, std::vector<WeightedTerm>& terms);
  /// The terms of a query, which may repeat. They do not depend on its letter case.
  [[nodiscard]] std::vector<WeightedTerm> query_terms(std::string_view text);

 private:
  /// A token's term as it is written, and without accents. The two are usually equal.
  struct Forms {
    std::uint64_t written;
    std::uint64_t plain;
  };
  struct KnownWord {
    std::uint64_t hash = 0;
    std::optional<Forms> forms;
  };
  struct StemmerDeleter {
    void operator()(sb_stemmer* stemmer) const noexcept;
  };

  /// Returns nothing for a stop word.
  [[nodiscard]] std::optional<Forms> forms_of(const Token& token);
  [[nodiscard]] std::uint64_t stem(std::string_view word);

  Tokenizer tokenizer_;
  StopWords stop_words_;
  std::unique_ptr<sb_stemmer, StemmerDeleter> stemmer_;
  /// A direct-mapped cache, which grows with its misses. Stemming takes longer than all the rest.
  std::vector<KnownWord> known_words_ = std::vector<KnownWord>(16);
  std::size_t misses_ = 0;
};

}  // namespace nearfield::collection
