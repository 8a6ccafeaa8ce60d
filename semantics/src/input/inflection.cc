#include "input/inflection.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <unordered_map>

namespace nearfield::semantics {
namespace {

// Each entry of these lists is a lemma, a colon, its forms, and a space.

/// Forms that have one lemma whatever their tense. Tokenizers cut "won't" into "wo" and "n't".
constexpr std::string_view kAuxiliariesAndClitics =
    "be:am,are,is,was,were,been,being,'m,'re,'s,m,r,re,s,ai have:has,had,having,'ve,ve do:does "
    "go:goes,gon will:'ll,ll,wo would:'d,d can:ca shall:sha want:wan ";

constexpr std::string_view kIrregularPasts =
    "arise:arose,arisen awake:awoke,awoken bear:bore,born,borne beat:beaten become:became "
    "begin:began,begun bend:bent bid:bade,bidden bind:bound bite:bit,bitten bleed:bled "
    "blow:blew,blown break:broke,broken breed:bred bring:brought build:built burn:burnt "
    "buy:bought catch:caught choose:chose,chosen cling:clung come:came creep:crept deal:dealt "
    "dig:dug dive:dove do:did,done draw:drew,drawn dream:dreamt drink:drank,drunk "
    "drive:drove,driven dwell:dwelt eat:ate,eaten fall:fell,fallen feed:fed feel:felt "
    "fight:fought find:found flee:fled fling:flung fly:flew,flown forbid:forbade,forbidden "
    "forsake:forsook,forsaken freeze:froze,frozen get:got,gotten give:gave,given go:went,gone "
    "grind:ground grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held keep:kept "
    "kneel:knelt know:knew,known lay:laid lead:led lean:leant leap:leapt learn:learnt leave:left "
    "lend:lent lie:lay,lain light:lit lose:lost make:made mean:meant meet:met mow:mown pay:paid "
    "plead:pled prove:proven ride:rode,ridden ring:rang,rung rise:rose,risen run:ran say:said "
    "see:saw,seen seek:sought sell:sold send:sent sew:sewn shake:shook,shaken shear:shorn "
    "shine:shone shoot:shot show:shown shrink:shrank,shrunk sing:sang,sung sink:sank,sunk sit:sat "
    "slay:slew,slain sleep:slept slide:slid sling:slung smell:smelt sneak:snuck sow:sown "
    "speak:spoke,spoken speed:sped spell:spelt spend:spent spill:spilt spin:spun spit:spat "
    "spoil:spoilt spring:sprang,sprung stand:stood steal:stole,stolen stick:stuck sting:stung "
    "stink:stank,stunk strew:strewn stride:strode strike:struck,stricken string:strung "
    "strive:strove,striven swear:swore,sworn sweep:swept swell:swollen swim:swam,swum swing:swung "
    "take:took,taken teach:taught tear:tore,torn tell:told think:thought throw:threw,thrown "
    "tread:trod,trodden wake:woke,woken wear:wore,worn weave:wove,woven weep:wept win:won "
    "wind:wound wring:wrung write:wrote,written ";

using LemmasByForm = std::unordered_map<std::string_view, std::string_view>;

LemmasByForm index_forms(std::string_view list) {
  LemmasByForm lemmas;
  std::string_view lemma;
  while (!list.empty()) {
    const std::size_t end = list.find_first_of(":, ");
    if (list[end] == ':') {
      lemma = list.substr(0, end);
    } else {
      lemmas.emplace(list.substr(0, end), lemma);
    }
    list.remove_prefix(end + 1);
  }
  return lemmas;
}

bool is_known(std::string_view lemma, const Lexicon& lexicon) {
  return lexicon.find(hash_of(lemma)).senses > 0;
}

/// Returns the first of the candidates that the lexicon has, or else the first of all.
std::string first_known(std::initializer_list<std::string> candidates, const Lexicon& lexicon) {
  const auto* known = std::ranges::find_if(
      candidates, [&](const std::string& candidate) { return is_known(candidate, lexicon); });
  return known != candidates.end() ? *known : *candidates.begin();
}

bool ends_with_any(std::string_view word, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings,
                             [&](std::string_view ending) { return word.ends_with(ending); });
}

std::string without_last(const std::string& word, std::size_t letters) {
  return word.substr(0, word.size() - letters);
}

constexpr std::string_view kVowels = "aeiouy";

bool is_vowel(char letter) { return kVowels.find(letter) != std::string_view::npos; }

/// Whether a stem before -ed or -ing has probably lost an "e", as "hop" has in "hoped".
bool has_lost_e(std::string_view stem) {
  if (ends_with_any(stem, {"c", "s", "u", "v", "z", "dg", "rg", "th", "bl", "dl", "gl", "pl", "tl",
                           "iat", "uat"})) {
    return true;
  }
  // One vowel and one consonant: without an "e" the consonant would have been doubled. That does
  // not hold in the unstressed endings of "opened" and "visited".
  const std::size_t last = stem.size() - 1;
  const bool is_one_syllable = stem.find_first_of(kVowels) == last - 1;
  return !is_vowel(stem[last]) && !ends_with_any(stem, {"w", "x"}) && is_vowel(stem[last - 1]) &&
         (is_one_syllable || (!is_vowel(stem[last - 2]) &&
                              !ends_with_any(stem, {"el", "en", "er", "et", "it", "on", "or"})));
}

/// Returns the lemma of a form that ends in -ed or -ing, which has that many `letters`.
std::string without_suffix(const std::string& form, std::size_t letters, const Lexicon& lexicon) {
  const std::string stem = without_last(form, letters);
  if (stem.size() < 2 || stem.find_first_of(kVowels) == std::string::npos) {
    return form;  // shed, bring
  }
  const std::string shorter = without_last(stem, 1);
  if (form.ends_with("eed")) {
    return first_known({form, stem + 'e'}, lexicon);  // need, agreed
  }
  if (form.ends_with("ied")) {
    return stem.size() == 2 ? stem + 'e'                                                // died
                            : first_known({shorter + 'y', stem + 'e', stem}, lexicon);  // tried
  }
  if (form.ends_with("ying") && stem.size() == 2) {
    return first_known({shorter + "ie", stem + 'e'}, lexicon);  // dying, eying
  }
  if (stem.back() == shorter.back() && !is_vowel(stem.back())) {
    return stem.size() == 3 || ends_with_any(stem, {"ff", "ll", "ss", "zz"})
               ? first_known({stem, shorter}, lexicon)               // added, called, controlled
               : first_known({shorter, stem, stem + 'e'}, lexicon);  // hopped, boycotted
  }
  if (stem.ends_with("ick")) {
    return first_known({stem, shorter}, lexicon);  // picked, panicked
  }
  return has_lost_e(stem) ? first_known({stem + 'e', stem, form}, lexicon)   // hoped, focused
                          : first_known({stem, stem + 'e', form}, lexicon);  // walked, changed
}

/// Returns the lemma of an irregular past form, even after a prefix as in "overtook"; or nothing.
std::string irregular_lemma(const std::string& form, const Lexicon& lexicon) {
  static const LemmasByForm pasts = index_forms(kIrregularPasts);
  for (const std::string_view prefix : {"", "be", "for", "fore", "mis", "off", "out", "over", "pre",
                                        "re", "un", "under", "up", "with"}) {
    const auto past = form.starts_with(prefix)
                          ? pasts.find(std::string_view(form).substr(prefix.size()))
                          : pasts.end();
    if (past != pasts.end()) {
      std::string lemma = std::string(prefix).append(past->second);
      if (prefix.empty() || is_known(lemma, lexicon)) {
        return lemma;
      }
    }
  }
  return {};
}

}  // namespace

std::string without_s(const std::string& form, const Lexicon& lexicon) {
  if (form.size() < 3 || !form.ends_with('s') || ends_with_any(form, {"ss", "us"})) {
    return form;
  }
  const std::string without_one = without_last(form, 1);
  const std::string without_two = without_last(form, 2);
  if (form.ends_with("ies") && form.size() > 4) {
    return first_known({without_last(form, 3) + 'y', without_one}, lexicon);  // tries, unties
  }
  if (ends_with_any(form, {"ches", "shes", "sses", "xes", "zzes", "oes"})) {
    // pushes, aches, quizzes
    return first_known({without_two, without_one, without_last(form, 3)}, lexicon);
  }
  return first_known({without_one, form.ends_with("ses") ? without_two : form}, lexicon);
}

std::string verb_lemma(const std::string& form, bool may_be_past, const Lexicon& lexicon) {
  static const LemmasByForm auxiliaries = index_forms(kAuxiliariesAndClitics);
  if (const auto auxiliary = auxiliaries.find(form); auxiliary != auxiliaries.end()) {
    return std::string(auxiliary->second);
  }
  if (may_be_past) {
    if (std::string lemma = irregular_lemma(form, lexicon); !lemma.empty()) {
      return lemma;
    }
    if (form.ends_with("ed")) {
      return without_suffix(form, 2, lexicon);
    }
  }
  return form.ends_with("ing") ? without_suffix(form, 3, lexicon) : without_s(form, lexicon);
}

}  // namespace nearfield::semantics
