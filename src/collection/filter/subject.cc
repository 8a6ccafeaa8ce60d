#include "collection/filter/subject.h"

#include <cstring>

#include "collection/text/tokenizer.h"

namespace nearfield::collection {
namespace {

/// Places sort by latitude, so that an area is part of one range. The text is the longitude's
/// bytes.
void take_point(dom::element element, const std::function<void(Value)>& take) {
  if (const std::optional<Point> point = point_of(element)) {
    take({.kind = Value::Kind::kNumber,
          .number = point->lat,
          .text = {reinterpret_cast<const char*>(&point->lon), sizeof(point->lon)}});
  }
}

void take_tokens(dom::object metadata, const Subject& subject,
                 const std::function<void(Value)>& take) {
  std::string lines;
  visit_values(metadata, subject.path, [&](const Value& value) {
    if (value.kind == Value::Kind::kString) {
      lines.append(spaced_tokens(value.text, subject.token_rules)).push_back('\n');
    }
  });
  if (!lines.empty()) {
    take(string_value(lines));
  }
}

}  // namespace

void visit_subject(dom::object metadata, const Subject& subject,
                   const std::function<void(Value)>& take) {
  switch (subject.kind) {
    case Subject::Kind::kSizes:
      visit_elements(metadata, subject.path, [&](dom::element found, bool /*is_in_list*/) {
        if (found.is_array()) {
          take({Value::Kind::kNumber, static_cast<double>(dom::array(found).size())});
        }
      });
      break;
    case Subject::Kind::kWords:
      visit_values(metadata, subject.path, [&](const Value& value) {
        if (value.kind == Value::Kind::kString) {
          take(string_value(spaced_words(value.text)));
        }
      });
      break;
    case Subject::Kind::kTokens:
      take_tokens(metadata, subject, take);
      break;
    case Subject::Kind::kPoints:
      visit_elements(metadata, subject.path, [&](dom::element found, bool /*is_in_list*/) {
        if (!found.is_array()) {
          take_point(found, take);
          return;
        }
        for (const dom::element element : dom::array(found)) {
          take_point(element, take);
        }
      });
      break;
    default:
      visit_values(metadata, subject.path, take);
  }
}

std::string spaced_words(std::string_view text) {
  std::string words = " ";
  Tokenizer tokenizer;
  for (const auto [word, kind] : tokenizer.split(text)) {
    // The parts of a word depend on its case, and joined words are there one by one too.
    if (kind != TokenKind::kPart && kind != TokenKind::kName && kind != TokenKind::kCompound) {
      words.append(word).append(" ");
    }
  }
  return words;
}

Point point_in(const Value& value) noexcept {
  Point point{.lat = value.number};
  std::memcpy(&point.lon, value.text.data(), value.text.size());
  return point;
}

}  // namespace nearfield::collection
