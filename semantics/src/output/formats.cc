// Writes an analysis as text.
#include <algorithm>
#include <array>
#include <charconv>

#include "base/parallel.h"
#include "findings.h"
#include "output/annotation.h"

namespace nearfield::semantics {
namespace {

/// Writes members and elements in order, and puts the commas between them.
class Json {
 public:
  explicit Json(std::string& out) : out_(out) {}

  Json& key(std::string_view name) {
    text(name);
    out_ += ':';
    is_first_ = true;
    return *this;
  }

  /// Writes a string. An empty one becomes null, unless `keeps_empty`.
  Json& text(std::string_view value, bool keeps_empty = false) {
    separate();
    if (value.empty() && !keeps_empty) {
      out_ += "null";
      return *this;
    }
    out_ += '"';
    for (const char letter : value) {
      if (const auto code = static_cast<unsigned char>(letter); code < ' ') {
        out_.append("\\u00").append(1, "01"[code / 16]).append(1, "0123456789abcdef"[code % 16]);
      } else {
        out_.append(letter == '"' || letter == '\\' ? 1 : 0, '\\') += letter;
      }
    }
    out_ += '"';
    return *this;
  }

  template <class Number>
  Json& number(Number value) {
    separate();
    std::array<char, 32> digits{};
    out_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    return *this;
  }

  template <class Fill>
  Json& within(const char* brackets, Fill fill) {
    separate();
    out_ += brackets[0];
    is_first_ = true;
    fill();
    out_ += brackets[1];
    is_first_ = false;
    return *this;
  }

  Json& texts(const std::vector<std::string>& values) {
    return within("[]", [&] {
      std::ranges::for_each(values, [&](const std::string& value) { text(value, true); });
    });
  }

  template <class Item, class Write>
  Json& objects(const std::vector<Item>& items, Write write) {
    return within("[]", [&] {
      std::ranges::for_each(items, [&](const Item& item) { within("{}", [&] { write(item); }); });
    });
  }

  void phrase(const Phrase& phrase) {
    key("head").number(phrase.head);
    key("first").number(phrase.first);
    key("last").number(phrase.last);
    key("text").text(phrase.text, true);
  }

 private:
  void separate() { out_.append(std::exchange(is_first_, false) ? 0 : 1, ','); }

  std::string& out_;
  bool is_first_ = true;
};

void write_members(Json& json, const Verb& verb) {
  json.key("word").number(verb.word);
  json.key("lemma").text(verb.lemma, true);
  json.key("voice").text(verb.voice);
  json.key("roleset").text(verb.roleset);
  json.key("classes").texts(verb.classes);
  json.key("frame").text(verb.frame);
  json.key("arguments").objects(verb.arguments, [&](const Argument& argument) {
    json.phrase(argument);
    json.key("role").text(argument.role);
    json.key("theta").text(argument.theta);
  });
  json.key("movements").objects(verb.movements, [&](const Movement& movement) {
    json.key("kind").text(movement.kind);
    json.phrase(movement);
    json.key("gap_head").number(movement.gap_head);
    json.key("gap_relation").text(movement.gap_relation);
    json.key("gap_after").number(movement.gap_after);
  });
  json.key("constructions").objects(verb.constructions, [&](const Construction& construction) {
    json.key("name").text(construction.name);
    json.key("similarity").number(construction.similarity);
  });
}

void write_json(std::string& out, const Sentence& sentence) {
  Json json(out);
  json.within("{}", [&] {
    json.key("number").number(sentence.number);
    json.key("id").text(sentence.id);
    json.key("words").texts(sentence.words);
    json.key("verbs").objects(sentence.verbs, [&](const Verb& verb) { write_members(json, verb); });
  });
  out += '\n';
}

void write_verb(std::string& out, const Verb& verb, const Sentence& sentence) {
  const auto line = [&](std::string_view label, const std::string& text) {
    constexpr std::size_t kWidth = 24;
    out.append("    ")
        .append(label)
        .append(kWidth - std::min(label.size(), kWidth - 1), ' ')
        .append(text) += '\n';
  };
  out.append("  ")
      .append(verb.lemma)
      .append(" (word ")
      .append(std::to_string(verb.word))
      .append("): ")
      .append(verb.voice);
  for (const std::string& fact :
       {verb.roleset, verb.classes.empty() ? "" : verb.classes.front(), verb.frame}) {
    out.append(fact.empty() ? "" : ", ").append(fact);
  }
  out += '\n';
  for (const Argument& argument : verb.arguments) {
    line(argument.role + " " + argument.theta, argument.text);
  }
  for (const Movement& movement : verb.movements) {
    line(movement.kind, movement.text + ", as " + movement.gap_relation + " of " +
                            sentence.words[movement.gap_head - 1]);
  }
  for (const Construction& construction : verb.constructions) {
    line(construction.name, std::to_string(construction.similarity + 0.005F).substr(0, 4));
  }
}

void write_text(std::string& out, const Sentence& sentence) {
  const std::size_t start = out.size();
  out.append(sentence.id.empty() ? std::to_string(sentence.number) : sentence.id) += ':';
  for (const std::string& word : sentence.words) {
    out.append(" ").append(word);
  }
  out += '\n';
  for (const Verb& verb : sentence.verbs) {
    write_verb(out, verb, sentence);
  }
  out += '\n';
  // Replace control characters, both C0 and C1 (U+0080 to U+009F), which a terminal would obey.
  for (std::size_t at = start; at < out.size(); ++at) {
    const auto code = static_cast<unsigned char>(out[at]);
    if (code == 0xC2 && static_cast<unsigned char>(out[at + 1]) < 0xA0) {
      out[at] = out[at + 1] = '?';
    } else if ((code < ' ' && code != '\n') || code == 0x7F) {
      out[at] = '?';
    }
  }
}

}  // namespace

std::string Analysis::format(Format format, std::size_t first_number) const {
  constexpr std::size_t kSentencesPerTask = 256;
  std::vector<std::string> parts(ceil_div(size(), kSentencesPerTask));
  Cancellation never;
  parallel_for(parts.size(), thread_count(), never, [&](std::size_t task, std::size_t /*worker*/) {
    for (std::size_t index = task * kSentencesPerTask;
         index < std::min(size(), (task + 1) * kSentencesPerTask); ++index) {
      Sentence described = sentence(index);
      described.number += first_number;
      if (format == Format::kConllu) {
        write_annotated(parts[task], findings_->batch(), index, described);
      } else {
        (format == Format::kJsonLines ? write_json : write_text)(parts[task], described);
      }
    }
  });
  std::string whole;
  for (const std::string& part : parts) {
    whole += part;
  }
  if (format == Format::kConllu) {
    write_remarks(whole, findings_->batch(), size());
  }
  return whole;
}

}  // namespace nearfield::semantics
