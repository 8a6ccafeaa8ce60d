#include "collection/records/metadata.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "base/errors.h"

namespace nearfield::collection {
namespace {

void check_size(std::string_view metadata, std::size_t row) {
  if (metadata.size() > kMaxMetadataBytes) {
    refuse_row("row", row, "has more metadata than the limit of ", kMaxMetadataBytes, " bytes");
  }
}

}  // namespace

void check_ids(const Strings& ids) {
  for (std::size_t row = 0; row < ids.size(); ++row) {
    const std::string& id = ids[row];
    if (id.empty() || id.size() > kMaxIdBytes) {
      refuse_row("row", row, "has an id of ", id.size(), " bytes, but it must have from 1 to ",
                 kMaxIdBytes);
    }
    if (!simdjson::validate_utf8(id)) {
      refuse_row("row", row, "has an id that is not UTF-8");
    }
  }
}

void check_metadata(const Strings& metadata, std::size_t count) {
  if (!metadata.empty() && metadata.size() != count) {
    refuse("there are ", count, " ids, but metadata for ", metadata.size());
  }
  JsonParser parser;
  for (std::size_t row = 0; row < metadata.size(); ++row) {
    check_size(metadata[row], row);
    try {
      static_cast<void>(parser.check(metadata[row], "has metadata that"));
    } catch (const Error& error) {
      refuse_row("row", row, error.what());
    }
  }
}

void check_new_metadata(JsonParser& parser, std::string_view metadata, std::string_view id) {
  try {
    if (metadata.size() > kMaxMetadataBytes) {
      refuse("is larger than the limit of ", kMaxMetadataBytes, " bytes");
    }
    static_cast<void>(parser.check(metadata, "is text that"));
  } catch (const Error& error) {
    refuse("the new metadata of \"", id, "\" ", error.what());
  }
}

class MetadataPatcher::Patch {
 public:
  explicit Patch(const Strings& remove_keys) : removed_(remove_keys.begin(), remove_keys.end()) {}

  void set_changes(std::string_view changes) {
    if (changes == text_) {
      return;
    }
    text_.clear();
    members_.clear();
    places_.clear();
    for (const dom::key_value_pair member : changes_parser_.parse(changes)) {
      const auto [place, is_new] = places_.emplace(member.key, members_.size());
      std::string& json = is_new ? members_.emplace_back() : members_[place->second];
      json.clear();
      append_member(json, member);
    }
    text_ = changes;
  }

  void apply(std::string_view old, std::string& merged) {
    const dom::object object = old_parser_.parse(old);
    const auto separate = [&]() -> std::string& { return merged += merged == "{" ? "" : ","; };
    is_placed_.assign(members_.size(), false);
    merged = "{";
    if (std::ranges::none_of(object, [&](dom::key_value_pair member) {
          return removed_.contains(member.key) || places_.contains(member.key);
        })) {
      merged = object.size() > 0 ? old.substr(0, old.rfind('}')) : "{";
    } else {
      for (const dom::key_value_pair member : object) {
        const auto place = places_.find(member.key);
        if (removed_.contains(member.key)) {
          continue;
        }
        if (place == places_.end()) {
          append_member(separate(), member);
        } else if (!is_placed_[place->second]) {
          separate() += members_[place->second];
          is_placed_[place->second] = true;
        }
      }
    }
    for (std::size_t i = 0; i < members_.size(); ++i) {
      if (!is_placed_[i]) {
        separate() += members_[i];
      }
    }
    merged += '}';
  }

 private:
  static void append_member(std::string& json, dom::key_value_pair member) {
    append_json_string(json, member.key);
    json += ':';
    append_json(json, member.value);
  }

  std::set<std::string_view> removed_;
  JsonParser old_parser_;
  JsonParser changes_parser_;
  std::string text_;                                ///< The changes, as they were given.
  std::vector<std::string> members_;                ///< Each as `"key":value`.
  std::map<std::string_view, std::size_t> places_;  ///< Of each key in `members_`.
  std::vector<bool> is_placed_;
};

MetadataPatcher::MetadataPatcher(const Strings& remove_keys)
    : patch_(std::make_unique<Patch>(remove_keys)) {}

MetadataPatcher::~MetadataPatcher() = default;

const std::string& MetadataPatcher::merge(std::string_view old, std::string_view changes,
                                          std::size_t row) {
  patch_->set_changes(changes);
  patch_->apply(old, merged_);
  check_size(merged_, row);
  return merged_;
}

}  // namespace nearfield::collection
