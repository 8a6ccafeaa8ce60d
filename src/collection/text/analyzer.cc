#include "collection/text/analyzer.h"

#include <libstemmer.h>

#include <new>

#include "base/errors.h"
#include "store/frames.h"

namespace nearfield::collection {
namespace {

/// Raise it with any change to this folder that gives some text other terms.
constexpr int kAnalyzerVersion = 1;
constexpr std::size_t kMaxKnownWords = std::size_t{1} << 16;

std::uint64_t term_of(std::string_view text) {
  return store::checksum(std::as_bytes(std::span(text)), 0);
}

std::string language_list() {
  std::string list;
  for (const char** name = sb_stemmer_list(); *name != nullptr; ++name) {
    list.append(list.empty() ? "" : ", ").append(*name);
  }
  return list;
}

bool is_language(std::string_view language) {
  const char** name = sb_stemmer_list();
  while (*name != nullptr && *name != language) {
    ++name;
  }
  return *name != nullptr;
}

}  // namespace

void check_language(const std::optional<std::string>& language) {
  if (language && !is_language(*language)) {
    refuse("language is \"", *language, "\", but it must be one of ", language_list(),
           "; or None, which suits text in any language");
  }
}

void Analyzer::StemmerDeleter::operator()(sb_stemmer* stemmer) const noexcept {
  sb_stemmer_delete(stemmer);
}

Analyzer::Analyzer(const std::optional<std::string>& language) {
  if (!language) {
    return;
  }
  stop_words_ = StopWords(*language);
  stemmer_.reset(sb_stemmer_new(language->c_str(), "UTF_8"));
  if (!stemmer_) {
    throw std::bad_alloc();
  }
}

std::uint64_t Analyzer::fingerprint() {
  // libstemmer does not tell its version, but its releases differ in their languages.
  return term_of(concat(kAnalyzerVersion, "; ", unicode_version(), "; ", language_list()));
}

std::uint32_t Analyzer::add_record_terms(std::string_view text, std::vector<WeightedTerm>& terms) {
  std::uint32_t length = 0;
  for (const Token& token : tokenizer_.split(text)) {
    if (const std::optional<Forms> forms = forms_of(token)) {
      terms.push_back({forms->written, 1});
      if (forms->plain != forms->written) {
        terms.push_back({forms->plain, 1});
      }
      using enum TokenKind;
      const bool overlaps = token.kind == kPart || token.kind == kName || token.kind == kCompound ||
                            token.kind == kPair;
      length += overlaps ? 0 : 1;
    }
  }
  return length;
}

std::vector<WeightedTerm> Analyzer::query_terms(std::string_view text) {
  std::vector<WeightedTerm> terms;
  for (const Token& token : tokenizer_.split(text)) {
    // Records have these so that a query can name one. A query that has more does not mean them.
    if (token.kind == TokenKind::kPart || token.kind == TokenKind::kCharacter) {
      continue;
    }
    if (const std::optional<Forms> forms = forms_of(token)) {
      terms.push_back({forms->written, 0.5F});
      terms.push_back({forms->plain, 0.5F});
    }
  }
  return terms;
}

std::optional<Analyzer::Forms> Analyzer::forms_of(const Token& token) {
  const std::string_view text = token.text;
  const std::uint64_t hash = term_of(text);
  if (!stemmer_ || (token.kind != TokenKind::kWord && token.kind != TokenKind::kPart)) {
    return Forms{hash, is_ascii(text) ? hash : term_of(without_accents(text))};
  }
  if (const KnownWord& known = known_words_[hash & (known_words_.size() - 1)]; known.hash == hash) {
    return known.forms;
  }
  std::optional<Forms> forms;
  if (!stop_words_.contains(text)) {
    // A stemmer needs the accents, but a query may lack them.
    const std::uint64_t written = stem(text);
    forms = Forms{written, is_ascii(text) ? written : stem(without_accents(text))};
  }
  if (++misses_ > known_words_.size() && known_words_.size() < kMaxKnownWords) {
    known_words_.assign(4 * known_words_.size(), {});
  }
  known_words_[hash & (known_words_.size() - 1)] = {hash, forms};
  return forms;
}

std::uint64_t Analyzer::stem(std::string_view word) {
  const sb_symbol* bytes =
      sb_stemmer_stem(stemmer_.get(), reinterpret_cast<const sb_symbol*>(word.data()),
                      static_cast<int>(word.size()));
  if (bytes == nullptr) {
    throw std::bad_alloc();
  }
  const std::string_view root(reinterpret_cast<const char*>(bytes),
                              sb_stemmer_length(stemmer_.get()));
  return term_of(root.empty() ? word : root);
}

}  // namespace nearfield::collection
