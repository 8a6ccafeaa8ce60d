#include "collection/filter/path.h"

#include <algorithm>
#include <span>
#include <string_view>

namespace nearfield::collection {
namespace {

/// Returns how many of the path's first parts make up `key` when joined by dots, or 0 if none do.
std::size_t parts_in(std::string_view key, std::span<const std::string> path) {
  for (std::size_t part = 0; part < path.size(); ++part) {
    const std::size_t size = path[part].size();
    if (key == path[part]) {
      return part + 1;
    }
    if (key.size() <= size || key[size] != '.' || !key.starts_with(path[part])) {
      break;
    }
    key.remove_prefix(size + 1);
  }
  return 0;
}

/// As parts_in, for a record's top-level key and a displaced path.
std::size_t displaced_parts_in(std::string_view key, std::span<const std::string> path) {
  if (key.starts_with('_') && key.substr(1) == path.front()) {
    return 1;
  }
  return key == path.front() ? 0 : parts_in(key, path);
}

/// Whether a later member has the same key. The last of a repeated key is the one that counts.
bool is_overridden(dom::object::iterator member, dom::object::iterator end) {
  const std::string_view key = member.key();
  while (++member != end) {
    if (member.key() == key) {
      return true;
    }
  }
  return false;
}

/// The object's own keys decide where the path is split, so no member is visited twice.
template <class Take>
void visit_members(dom::object object, std::span<const std::string> path, bool is_displaced,
                   bool is_in_list, const Take& take) {
  for (auto member = object.begin(); member != object.end(); ++member) {
    const std::size_t parts =
        is_displaced ? displaced_parts_in(member.key(), path) : parts_in(member.key(), path);
    if (parts == 0 || is_overridden(member, object.end())) {
      continue;
    }
    const auto enter = [&](dom::element element, bool is_listed) {
      if (element.is_object()) {
        visit_members(dom::object(element), path.subspan(parts), /*is_displaced=*/false, is_listed,
                      take);
      }
    };
    const dom::element found = member.value();
    if (parts == path.size()) {
      take(found, is_in_list);
    } else if (found.is_array()) {
      for (const dom::element element : dom::array(found)) {
        enter(element, /*is_listed=*/true);
      }
    } else {
      enter(found, is_in_list);
    }
  }
}

}  // namespace

std::vector<std::string> split_key(std::string_view key) {
  std::vector<std::string> parts(1);
  for (std::size_t i = 0; i < key.size(); ++i) {
    const std::string_view escapable = parts.back().empty() ? R"(.\$)" : R"(.\)";
    if (key[i] == '\\' && i + 1 < key.size() &&
        escapable.find(key[i + 1]) != std::string_view::npos) {
      parts.back() += key[++i];
    } else if (key[i] == '.') {
      parts.emplace_back();
    } else {
      parts.back() += key[i];
    }
  }
  return parts;
}

Path path_of(std::string_view key) {
  return is_json_path(key) ? Path{.json_path = JsonPath::parse(key)} : Path{split_key(key)};
}

void visit_elements(dom::object metadata, const Path& path,
                    const std::function<void(dom::element, bool)>& take) {
  if (path.json_path) {
    path.json_path->visit_elements(metadata, take);
  } else {
    visit_members(metadata, path.parts, path.is_displaced, /*is_in_list=*/false, take);
  }
}

void visit_values(dom::object metadata, const Path& path, const std::function<void(Value)>& take) {
  if (path.json_path) {
    path.json_path->visit_values(metadata, take);
    return;
  }
  const auto take_each = [&](dom::element found, bool /*is_in_list*/) {
    if (found.is_array() && dom::array(found).size() > 0) {
      for (const dom::element element : dom::array(found)) {
        take(value_of(element));
      }
    } else {
      take(value_of(found));
    }
  };
  visit_members(metadata, path.parts, path.is_displaced, /*is_in_list=*/false, take_each);
}

std::vector<Value> distinct_values(dom::object metadata, const Path& path) {
  std::vector<Value> values;
  visit_values(metadata, path, [&](const Value& value) {
    if (value.kind != Value::Kind::kContainer) {
      values.push_back(comparable(value));
    }
  });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  return values;
}

}  // namespace nearfield::collection
