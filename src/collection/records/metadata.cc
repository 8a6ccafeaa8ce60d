#include "collection/records/metadata.h"

#include <map>
#include <vector>

#include "base/errors.h"
#include "collection/records/json.h"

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

MetadataPatcher::MetadataPatcher(const Strings& remove_keys)
    : remove_keys_(remove_keys.begin(), remove_keys.end()),
      old_parser_(std::make_unique<JsonParser>()),
      changes_parser_(std::make_unique<JsonParser>()) {}

MetadataPatcher::~MetadataPatcher() = default;

std::string MetadataPatcher::merge(std::string_view old, std::string_view changes,
                                   std::size_t row) {
  std::vector<dom::key_value_pair> members;
  std::map<std::string_view, std::size_t> places;
  const auto set = [&](dom::key_value_pair member) {
    if (const auto [place, is_new] = places.emplace(member.key, members.size()); is_new) {
      members.push_back(member);
    } else {
      members[place->second].value = member.value;
    }
  };
  for (const dom::key_value_pair member : old_parser_->parse(old)) {
    if (!remove_keys_.contains(member.key)) {
      set(member);
    }
  }
  for (const dom::key_value_pair member : changes_parser_->parse(changes)) {
    set(member);
  }

  std::string merged = "{";
  for (const dom::key_value_pair& member : members) {
    merged += merged.size() > 1 ? "," : "";
    append_json_string(merged, member.key);
    merged += ':';
    append_json(merged, member.value);
  }
  merged += '}';
  check_size(merged, row);
  return merged;
}

}  // namespace nearfield::collection
