#include "model/sources.h"

#include <simdjson.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/errors.h"
#include "base/log.h"

namespace nearfield::semantics {
namespace {

namespace fs = std::filesystem;

constexpr unsigned kDeepestSubclass = 32;

/// Calls `take(root)` for each XML file with this root element, in the order of their paths.
void for_documents(const fs::path& folder, const char* root, const char* kind,
                   Cancellation& cancellation, const std::function<void(pugi::xml_node)>& take) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error); !error && file != fs::end(file);
       file.increment(error)) {
    if (file->path().extension() == ".xml" && file->is_regular_file(error)) {
      paths.push_back(file->path());
    }
  }
  if (error) {
    fail(ErrorCode::kStorageError, "cannot read the folder ", folder, ": ", error.message());
  }
  std::ranges::sort(paths);
  bool has_any = false;
  for (const fs::path& path : paths) {
    cancellation.check();
    pugi::xml_document document;
    if (const pugi::xml_parse_result parsed = document.load_file(path.c_str()); !parsed) {
      write_log(LogLevel::kWarning,
                concat("skipped ", path, ": ", parsed.description(), " at byte ", parsed.offset));
    } else if (document.child(root).empty()) {
      write_log(LogLevel::kWarning, concat("skipped ", path, ": it is not a ", kind, " file"));
    } else {
      take(document.child(root));
      has_any = true;
    }
  }
  if (!has_any) {
    refuse(folder, " has no XML file of ", kind);
  }
}

/// The trimmed text of an attribute, or of the node if `attribute` is null. Empty unless it is
/// UTF-8.
std::string text_of(pugi::xml_node node, const char* attribute) {
  const std::string_view text =
      attribute != nullptr ? node.attribute(attribute).value() : node.child_value();
  const std::size_t first = text.find_first_not_of(" \t\r\n?");
  const bool is_text =
      first != std::string_view::npos && simdjson::validate_utf8(text.data(), text.size());
  return is_text ? std::string(text.substr(first, text.find_last_not_of(" \t\r\n?") + 1 - first))
                 : "";
}

/// A PREP element's prepositions, as bits: all of them if it names none. Of "out_of", only the
/// first word counts, as that is the preposition in a tree.
std::uint64_t prepositions_of(pugi::xml_node node) {
  std::string list = text_of(node, "value");
  std::ranges::replace(list, '|', ' ');
  std::istringstream words(list);
  std::uint64_t bits = 0;
  for (std::string word; words >> word;) {
    const std::string_view first =
        std::string_view(word).substr(0, word.find('_')).substr(word.starts_with('?') ? 1 : 0);
    bits |= preposition_bit(hash_text(first.data(), first.size()));
  }
  return bits != 0 ? bits : ~std::uint64_t{0};
}

bool is_clause(pugi::xml_node phrase) {
  const auto restrictions = phrase.child("SYNRESTRS").children("SYNRESTR");
  // NOLINTNEXTLINE(modernize-use-ranges): not every pugixml has iterators that ranges accept.
  return std::any_of(restrictions.begin(), restrictions.end(), [](pugi::xml_node restriction) {
    const std::string type = text_of(restriction, "type");
    return text_of(restriction, "Value") == "+" &&
           std::ranges::any_of(std::array{"_comp", "_extract", "_inf", "_ing", "to_be", "quotation",
                                          "sentential", "small_clause"},
                               [&](const char* end) { return type.ends_with(end); });
  });
}

SourceFrame read_frame(pugi::xml_node node) {
  SourceFrame frame{.name = text_of(node.child("DESCRIPTION"), "primary")};
  Frame& shape = frame.shape;
  bool is_after_verb = false;
  std::uint64_t prepositions = 0;
  for (const pugi::xml_node part : node.child("SYNTAX").children()) {
    const std::string_view kind = part.name();
    const std::string theta = text_of(part, "value");
    if (kind == "VERB") {
      is_after_verb = true;
    } else if (kind == "PREP") {
      prepositions = prepositions_of(part);
    } else if (kind != "NP") {
      (kind == "ADJ" ? shape.has_adjective : shape.has_other) = 1;
    } else if (is_after_verb && is_clause(part)) {
      shape.has_clause = 1;
      frame.clause = theta;
      prepositions = 0;
    } else if (prepositions != 0 && frame.obliques.size() < Frame::kObliques) {
      shape.prepositions[frame.obliques.size()] = std::exchange(prepositions, 0);
      frame.obliques.push_back(theta);
    } else if (!is_after_verb) {
      frame.subject = theta;
    } else if (prepositions == 0) {
      frame.objects.push_back(theta);
    }
  }
  // VerbNet's syntax lists an adjective as a noun phrase, so only the frame's name reveals it.
  if (frame.name.find(" ADJ") != std::string::npos && shape.has_adjective == 0 &&
      !frame.objects.empty()) {
    shape.has_adjective = 1;
    frame.clause = frame.objects.back();
    frame.objects.pop_back();
  }
  shape.objects = static_cast<std::uint8_t>(frame.objects.size());
  return frame;
}

// NOLINTNEXTLINE(misc-no-recursion): its depth is bounded.
void read_class(pugi::xml_node node, const std::vector<SourceFrame>& inherited, unsigned depth,
                VerbNet& verbnet) {
  const std::string id = text_of(node, "ID");
  if (id.empty()) {
    write_log(LogLevel::kWarning, "skipped a class of VerbNet that has no ID");
    return;
  }
  std::vector<SourceFrame> frames;
  for (const pugi::xml_node frame : node.child("FRAMES").children("FRAME")) {
    frames.push_back(read_frame(frame));
  }
  frames.insert(frames.end(), inherited.begin(), inherited.end());
  for (const pugi::xml_node role : node.child("THEMROLES").children("THEMROLE")) {
    verbnet.thetas.insert(text_of(role, "type"));
  }
  for (const pugi::xml_node member : node.child("MEMBERS").children("MEMBER")) {
    verbnet.members[plain(text_of(member, "name"))].push_back(id);
  }
  for (const pugi::xml_node subclass : node.child("SUBCLASSES").children("VNSUBCLASS")) {
    if (depth < kDeepestSubclass) {
      read_class(subclass, frames, depth + 1, verbnet);
    }
  }
  verbnet.classes[id] = std::move(frames);
}

void read_role(pugi::xml_node role, Roleset& roleset) {
  const std::string number = text_of(role, "n");
  const std::size_t index = number.size() == 1 ? number[0] - '0' : kCoreRoles;
  if (index >= kCoreRoles) {
    return;
  }
  roleset.functions[index] = plain(concat("f", text_of(role, "f")));
  for (const pugi::xml_node link : role.child("rolelinks").children("rolelink")) {
    if (const std::string theta = plain(text_of(link, nullptr));
        text_of(link, "resource") == "VerbNet") {
      // VerbNet's versions sometimes disagree. Prefer 3.4.
      std::string& linked = roleset.links[text_of(link, "class")][index];
      linked = linked.empty() || text_of(link, "version").ends_with("3.4") ? theta : linked;
      roleset.thetas[index].insert(theta);
    }
  }
}

}  // namespace

std::string plain(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    letter = letter == '-' || letter == ' '
                 ? '_'
                 : (letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter);
  }
  return lowered;
}

VerbNet read_verbnet(const fs::path& folder, Cancellation& cancellation) {
  VerbNet verbnet;
  for_documents(folder, "VNCLASS", "VerbNet", cancellation,
                [&](pugi::xml_node root) { read_class(root, {}, 0, verbnet); });
  return verbnet;
}

std::vector<Roleset> read_propbank(const fs::path& folder, Cancellation& cancellation) {
  std::vector<Roleset> rolesets;
  for_documents(folder, "frameset", "PropBank", cancellation, [&](pugi::xml_node root) {
    for (const pugi::xml_node predicate : root.children("predicate")) {
      for (const pugi::xml_node node : predicate.children("roleset")) {
        Roleset& roleset = rolesets.emplace_back(Roleset{.id = text_of(node, "id")});
        for (const pugi::xml_node alias : node.child("aliases").children("alias")) {
          if (const std::string pos = text_of(alias, "pos"); pos == "v" || pos == "m") {
            roleset.lemmas.insert(plain(text_of(alias, nullptr)));
          }
        }
        for (const pugi::xml_node role : node.child("roles").children("role")) {
          read_role(role, roleset);
        }
      }
    }
  });
  return rolesets;
}

}  // namespace nearfield::semantics
