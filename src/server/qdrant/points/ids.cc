#include "server/qdrant/points/ids.h"

#include <array>
#include <charconv>
#include <cstddef>

#include "base/uuid.h"
#include "server/catalog/digest.h"

namespace nearfield::server::qdrant {
namespace {

/// RFC 9562's namespace for URLs, 6ba7b811-9dad-11d1-80b4-00c04fd430c8.
constexpr std::string_view kUrlNamespace{
    "\x6b\xa7\xb8\x11\x9d\xad\x11\xd1\x80\xb4\x00\xc0\x4f\xd4\x30\xc8", 16};

bool parse_digits(std::string_view digits, int base, std::uint64_t& value) noexcept {
  const auto [end, error] =
      std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  return error == std::errc() && end == digits.data() + digits.size();
}

std::optional<PointId> parse_uuid(std::string_view text) noexcept {
  constexpr std::string_view kUrn = "urn:uuid:";
  constexpr std::size_t kWithHyphens = 36;
  if (text.size() == kUrn.size() + kWithHyphens && text.starts_with(kUrn)) {
    text.remove_prefix(kUrn.size());
  } else if (text.size() == kWithHyphens + 2 && text.front() == '{' && text.back() == '}') {
    text = text.substr(1, kWithHyphens);
  }
  std::array<char, 32> digits{};
  if (text.size() != kWithHyphens && text.size() != digits.size()) {
    return std::nullopt;
  }
  for (std::size_t from = 0, to = 0; from < text.size(); ++from) {
    if (text.size() != kWithHyphens || (from != 8 && from != 13 && from != 18 && from != 23)) {
      digits[to++] = text[from];
    } else if (text[from] != '-') {
      return std::nullopt;
    }
  }
  PointId id{.is_uuid = true};
  const bool is_valid = parse_digits({digits.data(), 16}, 16, id.high) &&
                        parse_digits({digits.data() + 16, 16}, 16, id.low);
  return is_valid ? std::optional(id) : std::nullopt;
}

PointId uuid_v5(std::string_view name) {
  std::array digest = sha1_of(std::string(kUrlNamespace).append(name));
  digest[6] = static_cast<std::uint8_t>((digest[6] & 0x0FU) | 0x50U);  // The version.
  digest[8] = static_cast<std::uint8_t>((digest[8] & 0x3FU) | 0x80U);  // The variant.
  PointId id{.is_uuid = true};
  for (std::size_t i = 0; i < 8; ++i) {
    id.high = id.high << 8U | digest[i];
    id.low = id.low << 8U | digest[8 + i];
  }
  return id;
}

}  // namespace

std::optional<PointId> PointId::parse(std::string_view text) noexcept {
  PointId number;
  if ((text == "0" || !text.starts_with('0')) && parse_digits(text, 10, number.low)) {
    return number;
  }
  return parse_uuid(text);
}

PointId PointId::read(const Json& id) {
  PointId number;
  if (id.element().get(number.low) == simdjson::SUCCESS) {
    return number;
  }
  const std::optional<PointId> uuid = id.is_text() ? parse_uuid(id.text()) : std::nullopt;
  if (!uuid) {
    id.refuse("is not a valid point ID: it must be an unsigned integer or a UUID");
  }
  return *uuid;
}

PointId PointId::of_record(std::string_view record_id) {
  const std::optional<PointId> id = parse(record_id);
  return id ? *id : uuid_v5(record_id);
}

std::string PointId::text() const {
  if (!is_uuid) {
    return std::to_string(low);
  }
  std::array<std::byte, 16> bytes{};
  for (std::size_t i = 0; i < 8; ++i) {
    bytes[7 - i] = static_cast<std::byte>(high >> (8 * i));
    bytes[15 - i] = static_cast<std::byte>(low >> (8 * i));
  }
  return format_uuid(bytes);
}

void PointId::write(JsonWriter& json) const { is_uuid ? json.text(text()) : json.whole(low); }

}  // namespace nearfield::server::qdrant
