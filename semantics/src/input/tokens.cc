#include "input/tokens.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace nearfield::semantics {
namespace {

bool is_same_in_any_case(std::string_view one, std::string_view other) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter;
  };
  return one == other || std::ranges::equal(one, other, {}, lower, lower);
}

/// A small case-insensitive hash table of names. An unknown name gives the value 0.
template <class Value>
class Names {
 public:
  Names(std::initializer_list<std::pair<std::string_view, Value>> names) {
    for (const auto& [name, value] : names) {
      slots_[find(name)] = {name, value};
    }
  }

  [[nodiscard]] Value operator[](std::string_view name) const { return slots_[find(name)].second; }

 private:
  [[nodiscard]] std::size_t find(std::string_view name) const {
    std::size_t slot = hash_of(name) % slots_.size();
    while (!slots_[slot].first.empty() && !is_same_in_any_case(slots_[slot].first, name)) {
      slot = (slot + 1) % slots_.size();
    }
    return slot;
  }

  std::array<std::pair<std::string_view, Value>, 256> slots_{};
};

Pos pos_of(std::string_view upos) {
  using enum Pos;
  static const Names<Pos> names{
      {"ADJ", kAdj},    {"ADP", kAdp},   {"ADV", kAdv},     {"AUX", kAux},     {"CCONJ", kCconj},
      {"CONJ", kCconj}, {"DET", kDet},   {"INTJ", kIntj},   {"NOUN", kNoun},   {"NUM", kNum},
      {"PART", kPart},  {"PRON", kPron}, {"PROPN", kPropn}, {"PUNCT", kPunct}, {"SCONJ", kSconj},
      {"SYM", kSym},    {"VERB", kVerb}};
  return names[upos];
}

Relation relation_of(std::string_view deprel) {
  using enum Relation;
  static const Names<Relation> names{{"root", kRoot},
                                     {"nsubj", kNsubj},
                                     {"nsubjpass", kNsubj},
                                     {"csubj", kCsubj},
                                     {"csubjpass", kCsubj},
                                     {"obj", kObj},
                                     {"dobj", kObj},
                                     {"iobj", kIobj},
                                     {"ccomp", kCcomp},
                                     {"xcomp", kXcomp},
                                     {"obl", kObl},
                                     {"vocative", kVocative},
                                     {"expl", kExpl},
                                     {"advcl", kAdvcl},
                                     {"advmod", kAdvmod},
                                     {"neg", kAdvmod},
                                     {"discourse", kDiscourse},
                                     {"aux", kAux},
                                     {"auxpass", kAux},
                                     {"cop", kCop},
                                     {"mark", kMark},
                                     {"nmod", kNmod},
                                     {"nmod:poss", kPossessor},
                                     {"appos", kAppos},
                                     {"nummod", kNummod},
                                     {"acl", kAcl},
                                     {"acl:relcl", kRelative},
                                     {"advcl:relcl", kRelative},
                                     {"amod", kAmod},
                                     {"det", kDet},
                                     {"case", kCase},
                                     {"conj", kConj},
                                     {"cc", kCc},
                                     {"fixed", kFixed},
                                     {"mwe", kFixed},
                                     {"flat", kFlat},
                                     {"name", kFlat},
                                     {"compound", kCompound},
                                     {"compound:prt", kParticle},
                                     {"parataxis", kParataxis},
                                     {"punct", kPunct}};
  const Relation whole = names[deprel];
  return whole != kOther ? whole : names[deprel.substr(0, deprel.find(':'))];
}

/// Whether a relation is passive, as "nsubj:pass" and "auxpass" are.
bool marks_passive(std::string_view deprel) {
  constexpr std::string_view kEnd = "pass";
  return deprel.size() >= kEnd.size() &&
         is_same_in_any_case(deprel.substr(deprel.size() - kEnd.size()), kEnd);
}

Inflection inflection_of(const Columns& columns, const Token& token) {
  using enum Inflection;
  static const Names<Inflection> tags{{"VB", kBase},    {"VBD", kFinite}, {"VBP", kFinite},
                                      {"VBZ", kFinite}, {"VBG", kGerund}, {"VBN", kParticiple},
                                      {"MD", kModal}};
  if (const Inflection tagged = tags[columns[kXpos]]; tagged != kNone) {
    return tagged;
  }
  if (token.pos == Pos::kAux && !is_one_of<"be", "have", "do", "get">(token.lemma)) {
    return kModal;
  }
  const auto has = [&](std::string_view feature) {
    return columns[kFeats].find(feature) != std::string_view::npos;
  };
  if (has("VerbForm=Part") || has("VerbForm=Ger")) {
    return has("Tense=Past") ? kParticiple : kGerund;
  }
  return has("VerbForm=Inf") || has("Mood=Imp") ? kBase : kFinite;
}

}  // namespace

Token make_token(const Columns& columns) {
  const std::string_view lemma = is_unspecified(columns[kLemma]) ? columns[kForm] : columns[kLemma];
  Token token{};
  token.pos = pos_of(columns[kUpos]);
  const bool asks = token.pos == Pos::kPunct && lemma.find('?') != std::string_view::npos;
  token.lemma = hash_of(asks ? "?" : lemma);
  token.relation = relation_of(columns[kDeprel]);
  token.inflection =
      is_any(token.pos, Pos::kVerb, Pos::kAux) ? inflection_of(columns, token) : Inflection::kNone;
  token.is_passive = marks_passive(columns[kDeprel]);
  token.is_wh =
      is_one_of<"who", "whom", "whose", "what", "which", "where", "when", "why", "how", "whoever",
                "whatever", "whichever", "wherever", "whenever", "whereby", "wherein">(token.lemma);
  return token;
}

std::string_view to_string(Relation relation) {
  using enum Relation;
  switch (relation) {
    case kNsubj:
      return "nsubj";
    case kObj:
      return "obj";
    case kIobj:
      return "iobj";
    case kAdvmod:
      return "advmod";
    case kXcomp:
      return "xcomp";
    case kNmod:
      return "nmod";
    default:
      return "obl";
  }
}

}  // namespace nearfield::semantics
