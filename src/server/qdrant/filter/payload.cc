#include "server/qdrant/filter/payload.h"

#include <algorithm>
#include <map>

#include "nearfield/records.h"

namespace nearfield::server::qdrant {
namespace {

using PathStep = KeyPath::Step;
/// What is left of a path, below the value that is being written.
using PathRest = std::span<const PathStep>;

/// The rests of those paths whose next step `leads_in`.
template <class LeadsIn>
std::vector<PathRest> rests_after(std::span<const PathRest> paths, const LeadsIn& leads_in) {
  std::vector<PathRest> rests;
  for (const PathRest path : paths) {
    if (leads_in(path)) {
      rests.push_back(path.subspan(1));
    }
  }
  return rests;
}

/// Copies the parts of a value that are at some paths, or all the others.
class PartCopier {
 public:
  /// A selector takes no index. A deletion takes one only on the way, and so removes no element.
  enum class Mode : std::uint8_t { kInclude, kExclude, kDelete };

  PartCopier(JsonWriter& json, Mode mode) : json_(json), mode_(mode) {}

  void copy_payload(std::string_view payload, std::span<const KeyPath> paths) {
    std::vector<PathRest> rests;
    rests.reserve(paths.size());
    for (const KeyPath& path : paths) {
      rests.emplace_back(path.steps);
    }
    const JsonDocument document(payload);
    copy_object(dom::object(document.root().element()), rests);
  }

 private:
  [[nodiscard]] static bool ends_here(std::span<const PathRest> paths) {
    return std::ranges::any_of(paths, &PathRest::empty);
  }

  [[nodiscard]] bool is_kept(std::span<const PathRest> paths) const {
    return mode_ == Mode::kInclude ? !paths.empty() : !ends_here(paths);
  }

  void copy(dom::element value, std::span<const PathRest> paths) {
    if (paths.empty() || ends_here(paths) || (!value.is_object() && !value.is_array())) {
      json_.value(value);
    } else if (value.is_object()) {
      copy_object(dom::object(value), paths);
    } else {
      copy_list(dom::array(value), paths);
    }
  }

  void copy_object(dom::object object, std::span<const PathRest> paths) {
    json_.begin_object();
    for (const dom::key_value_pair member : object) {
      const std::vector<PathRest> rests = rests_after(paths, [&](PathRest path) {
        return path.front().kind == PathStep::Kind::kKey && path.front().key == member.key;
      });
      if (is_kept(rests)) {
        json_.key(member.key);
        copy(member.value, rests);
      }
    }
    json_.end_object();
  }

  void copy_list(dom::array list, std::span<const PathRest> paths) {
    json_.begin_list();
    std::size_t index = 0;
    for (const dom::element element : list) {
      const std::vector<PathRest> rests = rests_after(paths, [&](PathRest path) {
        const PathStep& step = path.front();
        return step.kind == PathStep::Kind::kEach ||
               (step.kind == PathStep::Kind::kIndex && step.index == index &&
                mode_ == Mode::kDelete && path.size() > 1);
      });
      if (is_kept(rests)) {
        copy(element, rests);
      }
      ++index;
    }
    json_.end_list();
  }

  JsonWriter& json_;
  Mode mode_;
};

/// Copies a value with changes merged in at a path. A value on the way that is missing, or is not
/// of the kind that the next step needs, starts again as an empty object or list.
class PayloadMerger {
 public:
  explicit PayloadMerger(dom::object changes) : changes_(changes) {
    for (const dom::key_value_pair member : changes) {
      latest_.insert_or_assign(member.key, member.value);
    }
  }

  [[nodiscard]] std::string merged(dom::element payload, PathRest path) && {
    write(payload, path);
    return json_.take();
  }

 private:
  void write(std::optional<dom::element> old, PathRest path) {
    if (!path.empty() && path.front().kind != PathStep::Kind::kKey) {
      json_.begin_list();
      if (old && old->is_array()) {
        write_elements(dom::array(*old), path);
      }
      json_.end_list();
      return;
    }
    std::vector<dom::key_value_pair> members;
    if (old && old->is_object()) {
      for (const dom::key_value_pair member : dom::object(*old)) {
        members.push_back(member);
      }
    }
    json_.begin_object();
    if (path.empty()) {
      write_changed_members(members);
    } else {
      write_members(members, path);
    }
    json_.end_object();
  }

  void write_elements(dom::array list, PathRest path) {
    std::size_t index = 0;
    for (const dom::element element : list) {
      if (path.front().kind == PathStep::Kind::kEach || path.front().index == index++) {
        write(element, path.subspan(1));
      } else {
        json_.value(element);
      }
    }
  }

  void write_members(std::span<const dom::key_value_pair> members, PathRest path) {
    bool is_found = false;
    for (const auto& [key, value] : members) {
      json_.key(key);
      if (key == path.front().key) {
        is_found = true;
        write(value, path.subspan(1));
      } else {
        json_.value(value);
      }
    }
    if (!is_found) {
      json_.key(path.front().key);
      write(std::nullopt, path.subspan(1));
    }
  }

  /// A key that both have keeps its place.
  void write_changed_members(std::span<const dom::key_value_pair> members) {
    std::map<std::string_view, dom::element> unwritten = latest_;
    const auto write_change = [&](std::string_view key) {
      if (const auto change = unwritten.extract(key); change && !change.mapped().is_null()) {
        json_.key(key).value(change.mapped());
      }
    };
    for (const auto& [key, value] : members) {
      if (latest_.contains(key)) {
        write_change(key);
      } else {
        json_.key(key).value(value);
      }
    }
    for (const dom::key_value_pair change : changes_) {
      write_change(change.key);
    }
    if (json_.size() > kMaxMetadataBytes) {
      refuse("the payload would have more than the limit of ", kMaxMetadataBytes, " bytes");
    }
  }

  dom::object changes_;
  std::map<std::string_view, dom::element> latest_;  ///< Of each key of the changes.
  JsonWriter json_;
};

}  // namespace

PayloadSelector::PayloadSelector(const std::optional<Json>& with_payload, bool by_default)
    : is_wanted_(by_default) {
  if (!with_payload) {
    return;
  }
  if (with_payload->is_boolean()) {
    is_wanted_ = with_payload->boolean();
    return;
  }
  if (!with_payload->is_list() && !with_payload->is_object()) {
    with_payload->refuse(R"(must be true, false, a list of keys, {"include": [...]} or )",
                         R"({"exclude": [...]})");
  }
  is_wanted_ = true;
  includes_ = with_payload->is_list() || !with_payload->find("exclude");
  const std::string_view name = includes_ ? "include" : "exclude";
  if (with_payload->is_object()) {
    with_payload->allow_only({name});
  }
  for (const Json& path :
       (with_payload->is_list() ? *with_payload : with_payload->at(name)).items()) {
    paths_.push_back(KeyPath::read(path));
  }
}

void PayloadSelector::write(JsonWriter& json, std::string_view payload) const {
  if (!is_wanted_) {
    json.null();
  } else if (!includes_ && paths_.empty()) {
    json.raw(payload);
  } else {
    PartCopier(json, includes_ ? PartCopier::Mode::kInclude : PartCopier::Mode::kExclude)
        .copy_payload(payload, paths_);
  }
}

std::string with_payload_set(std::string_view payload, dom::element changes,
                             const std::optional<KeyPath>& key) {
  if (!changes.is_object()) {
    refuse("a payload must be an object");
  }
  const JsonDocument document(payload);
  return PayloadMerger(dom::object(changes))
      .merged(document.root().element(), key ? PathRest(key->steps) : PathRest());
}

std::string with_keys_deleted(std::string_view payload, std::span<const KeyPath> keys) {
  JsonWriter json;
  PartCopier(json, PartCopier::Mode::kDelete).copy_payload(payload, keys);
  return json.take();
}

}  // namespace nearfield::server::qdrant
