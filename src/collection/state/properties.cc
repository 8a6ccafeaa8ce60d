#include "collection/state/properties.h"

#include <string>
#include <utility>

#include "base/errors.h"
#include "collection/records/json.h"

namespace nearfield::collection {

void check_properties(const Properties& properties) {
  JsonParser parser;
  std::size_t bytes = 0;
  for (const auto& [name, json] : properties) {
    if (name.empty() || name.size() > kMaxPropertyNameBytes || !simdjson::validate_utf8(name)) {
      refuse("a property's name must be UTF-8, and have from 1 to ", kMaxPropertyNameBytes,
             " bytes");
    }
    bytes += name.size() + json.size();
    if (bytes > kMaxPropertiesBytes) {
      refuse("the properties are larger than the limit of ", kMaxPropertiesBytes,
             " bytes in all; keep large values in records");
    }
    const std::string subject = concat("the property \"", name, "\"");
    if (parser.check(concat(R"({"":)", json, "}"), subject).size() != 1) {
      refuse(subject, " is not one JSON value");
    }
  }
}

std::uint64_t file_bytes_of(const Properties& properties) noexcept {
  std::uint64_t bytes = 0;
  for (const auto& [name, json] : properties) {
    bytes += 2 * sizeof(std::uint32_t) + name.size() + json.size();
  }
  return bytes;
}

void write_properties(store::FrameWriter& frames, const Properties& properties) {
  frames.begin(store::FrameType::kProperties, file_bytes_of(properties));
  for (const auto& [name, json] : properties) {
    frames.write_text(name);
    frames.write_text(json);
  }
}

Properties read_properties(const store::Changes& changes) {
  Properties properties;
  for (store::Payload payload = changes.read(store::FrameType::kProperties); !payload.at_end();) {
    std::string name;
    payload.read_text(name);
    if (!properties.empty() && name <= properties.rbegin()->first) {
      changes.fail_as_damaged("the names of its properties do not ascend");
    }
    payload.read_text(properties[std::move(name)]);
  }
  try {
    check_properties(properties);
  } catch (const Error& error) {
    changes.fail_as_damaged(error.what());
  }
  return properties;
}

}  // namespace nearfield::collection
