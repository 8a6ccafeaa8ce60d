// A dependency tree as the grammar sees it. All of this folder is one source for the CPU and for
// GPUs, and has only integers, so that both give the same results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/portable.h"

namespace nearfield::semantics {

/// A word's number, from 1. 0 stands for none, and tests false.
using Id = std::uint16_t;
/// The hash of a text in lower case. It is never 0.
using Hash = std::uint32_t;

/// The FNV-1a hash, ignoring ASCII case. Model files depend on it.
NEARFIELD_PORTABLE constexpr Hash hash_text(const char* text, std::size_t size) {
  Hash hash = 0x811C'9DC5U;
  for (std::size_t i = 0; i < size; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    hash = (hash ^ (byte >= 'A' && byte <= 'Z' ? byte + 32U : byte)) * 0x0100'0193U;
  }
  return hash != 0 ? hash : 1;
}

inline Hash hash_of(std::string_view text) { return hash_text(text.data(), text.size()); }

/// A string literal that is hashed at compile time.
struct Lemma {
  template <std::size_t kSize>
  consteval Lemma(const char (&text)[kSize])  // NOLINT(*-explicit-*)
      : hash(hash_text(text, kSize - 1)) {}
  /// nvcc hands the host's compiler a template argument in this form.
  consteval explicit Lemma(Hash value) : hash(value) {}

  Hash hash;
};

template <Lemma... kLemmas>
NEARFIELD_PORTABLE bool is_one_of(Hash lemma) {
  return ((lemma == kLemmas.hash) || ...);
}

/// The lemma's position in the list, or else the list's length.
template <Lemma... kLemmas>
NEARFIELD_PORTABLE unsigned position_among(Hash lemma) {
  unsigned position = 0;
  static_cast<void>(((lemma == kLemmas.hash || (++position, false)) || ...));
  return position;
}

template <class T, class... Others>
NEARFIELD_PORTABLE bool is_any(T value, Others... others) {
  return ((value == others) || ...);
}

// Model files depend on the values of these three enumerations.
enum class Pos : std::uint8_t {
  kOther,
  kAdj,
  kAdp,
  kAdv,
  kAux,
  kCconj,
  kDet,
  kIntj,
  kNoun,
  kNum,
  kPart,
  kPron,
  kPropn,
  kPunct,
  kSconj,
  kSym,
  kVerb
};

/// Subtypes that releases of UD disagree on are merged.
enum class Relation : std::uint8_t {
  kOther,
  kRoot,
  kNsubj,
  kCsubj,
  kObj,
  kIobj,
  kCcomp,
  kXcomp,
  kObl,
  kVocative,
  kExpl,
  kAdvcl,
  kAdvmod,
  kDiscourse,
  kAux,
  kCop,
  kMark,
  kNmod,
  kPossessor,
  kAppos,
  kNummod,
  kAcl,
  kRelative,
  kAmod,
  kDet,
  kCase,
  kConj,
  kCc,
  kFixed,
  kFlat,
  kCompound,
  kParticle,
  kParataxis,
  kPunct
};

enum class Inflection : std::uint8_t { kNone, kBase, kFinite, kGerund, kParticiple, kModal };

struct alignas(16) Token {
  Hash lemma;
  Id head;
  Id first_child;
  Id next_sibling;
  Pos pos;
  Relation relation;
  Inflection inflection;
  bool is_passive;  ///< Its relation has the subtype "pass".
  bool is_wh;
};

class Tree {
 public:
  NEARFIELD_PORTABLE Tree(const Token* tokens, Id size) : tokens_(tokens), size_(size) {}

  [[nodiscard]] NEARFIELD_PORTABLE Id size() const { return size_; }
  /// A word's token; all zeros for word 0, and past the end.
  [[nodiscard]] NEARFIELD_PORTABLE Token operator[](unsigned word) const {
    return word - 1 < size_ ? tokens_[word - 1] : Token{};
  }

  /// Calls `visit(child, token)` from left to right.
  template <class Visit>
  NEARFIELD_PORTABLE void for_children(Id word, Visit visit) const {
    for (Id child = (*this)[word].first_child; child != 0;) {
      const Token token = tokens_[child - 1];
      visit(child, token);
      child = token.next_sibling;
    }
  }

  /// The first child for which `test(child, token)` holds.
  template <class Test>
  [[nodiscard]] NEARFIELD_PORTABLE Id find_child(Id word, Test test) const {
    Id child = (*this)[word].first_child;
    while (child != 0 && !test(child, tokens_[child - 1])) {
      child = tokens_[child - 1].next_sibling;
    }
    return child;
  }

  [[nodiscard]] NEARFIELD_PORTABLE Id child(Id word, Relation relation) const {
    return find_child(word, [&](Id, const Token& token) { return token.relation == relation; });
  }

  /// The lemma of the preposition or the conjunction that introduces a phrase; 0 for none.
  [[nodiscard]] NEARFIELD_PORTABLE Hash marker(Id word) const {
    return (*this)[find_child(word,
                              [](Id, const Token& token) {
                                return is_any(token.relation, Relation::kCase, Relation::kMark);
                              })]
        .lemma;
  }

  [[nodiscard]] NEARFIELD_PORTABLE bool dominates(Id word, Id other) const {
    while (other != 0 && other != word) {
      other = tokens_[other - 1].head;
    }
    return other != 0;
  }

  /// The first of the words that are coordinated with this one.
  [[nodiscard]] NEARFIELD_PORTABLE Id first_conjunct(Id word) const {
    while ((*this)[word].relation == Relation::kConj && (*this)[word].head != 0) {
      word = (*this)[word].head;
    }
    return word;
  }

 private:
  const Token* tokens_;
  Id size_;
};

struct Span {
  Id head;
  Id first;
  Id last;
};

/// The words of a phrase, as seen from a verb: without punctuation at its ends, and without the
/// verb's own clause if the phrase contains that.
NEARFIELD_PORTABLE_OUT_OF_LINE Span span_of(const Tree& tree, Id head, Id verb) {
  using enum Relation;
  const bool is_predicate = tree[verb].relation == kCop && tree[verb].head == head;
  const auto belongs = [&](Id parent, Id child, const Token& token) {
    if (token.relation == kPunct || (child < verb) != (head < verb)) {
      return false;
    }
    const bool is_of_clause = is_any(token.relation, kNsubj, kCsubj, kExpl, kAux, kCop, kMark, kCc,
                                     kAdvcl, kParataxis, kDiscourse, kVocative) ||
                              is_one_of<"not">(token.lemma);
    return parent != head || !(tree.dominates(child, verb) || (is_predicate && is_of_clause));
  };
  Span span{head, head, head};
  for (bool has_moved = true; has_moved;) {
    const Id parent = span.first;
    const Id child = tree.find_child(
        parent, [&](Id one, const Token& token) { return belongs(parent, one, token); });
    has_moved = child != 0 && child < parent;
    span.first = has_moved ? child : parent;
  }
  for (Id parent = 0; parent != span.last;) {
    parent = span.last;
    tree.for_children(parent, [&](Id child, const Token& token) {
      span.last = child > parent && belongs(parent, child, token) ? child : span.last;
    });
  }
  return span;
}

}  // namespace nearfield::semantics
