#include "collection/filter/value.h"

#include <charconv>
#include <chrono>
#include <cstddef>
#include <string_view>

namespace nearfield::collection {
namespace {

template <class Integer>
Value integer_value(Integer integer) noexcept {
  constexpr Integer kLowBits = 0x7FF;  // Without these, any 64-bit integer fits a double.
  const auto nearest = static_cast<double>(integer);
  const double rest =
      static_cast<double>(integer & ~kLowBits) - nearest + static_cast<double>(integer & kLowBits);
  return {Value::Kind::kNumber, nearest, static_cast<std::int16_t>(rest)};
}

/// The absolute value of an integer.
std::uint64_t magnitude_of(const Value& integer) noexcept {
  const bool is_negative = integer.number < 0;
  const double nearest = is_negative ? -integer.number : integer.number;
  // The largest integers round up to 2^64, which wraps around to 0.
  return (nearest < 0x1p64 ? static_cast<std::uint64_t>(nearest) : 0) +
         static_cast<std::uint64_t>(is_negative ? -integer.remainder : integer.remainder);
}

template <class Integer>
std::optional<Value> parse_integer(std::string_view text) {
  Integer integer = 0;
  std::from_chars(text.data(), text.data() + text.size(), integer);
  return std::to_string(integer) == text ? std::optional(integer_value(integer)) : std::nullopt;
}

/// Reads a date from left to right. After a mistake it reads on, and gives no result at the end.
class DateParser {
 public:
  explicit DateParser(std::string_view text) noexcept : rest_(text) {}

  [[nodiscard]] std::optional<Value> parse() && noexcept {
    std::chrono::seconds since_epoch = read_day();
    if (skip('T') || skip(' ')) {
      since_epoch += read_time();
      since_epoch -= read_zone();
    }
    if (!is_valid_ || !rest_.empty()) {
      return std::nullopt;
    }
    return Value{.kind = Value::Kind::kMoment,
                 .number = static_cast<double>(since_epoch.count()),
                 .text = fraction_};
  }

 private:
  [[nodiscard]] std::chrono::days read_day() noexcept {
    const std::chrono::year year(read_number(4, 9999));
    expect('-');
    const std::chrono::month month(static_cast<unsigned>(read_number(2, 12)));
    expect('-');
    const std::chrono::day day(static_cast<unsigned>(read_number(2, 31)));
    const std::chrono::year_month_day date(year, month, day);
    is_valid_ = is_valid_ && date.ok();
    return is_valid_ ? std::chrono::sys_days(date).time_since_epoch() : std::chrono::days(0);
  }

  [[nodiscard]] std::chrono::seconds read_time() noexcept {
    std::chrono::seconds time = std::chrono::hours(read_number(2, 23));
    expect(':');
    time += std::chrono::minutes(read_number(2, 59));
    if (skip(':')) {
      time += std::chrono::seconds(read_number(2, 59));
      if (skip('.') || skip(',')) {
        read_fraction();
      }
    }
    return time;
  }

  void read_fraction() noexcept {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    is_valid_ = is_valid_ && !digits.empty();
    rest_.remove_prefix(digits.size());
    fraction_ = digits;
    while (fraction_.ends_with('0')) {
      fraction_.remove_suffix(1);
    }
  }

  /// Returns how far the zone is ahead of UTC.
  [[nodiscard]] std::chrono::seconds read_zone() noexcept {
    if (rest_.starts_with(" +") || rest_.starts_with(" -")) {
      skip(' ');
    }
    const bool is_behind = skip('-');
    if (!is_behind && !skip('+')) {
      skip('Z');
      return std::chrono::seconds(0);
    }
    std::chrono::seconds offset = std::chrono::hours(read_number(2, 23));
    if (skip(':')) {
      offset += std::chrono::minutes(read_number(2, 59));
      offset += std::chrono::seconds(skip(':') ? read_number(2, 59) : 0);
    } else if (!rest_.empty()) {
      offset += std::chrono::minutes(read_number(2, 59));
    }
    return is_behind ? -offset : offset;
  }

  /// Reads exactly `digits` digits.
  [[nodiscard]] int read_number(std::size_t digits, int largest) noexcept {
    const std::string_view text = rest_.substr(0, digits);
    rest_.remove_prefix(text.size());
    int number = 0;
    for (const char digit : text) {
      is_valid_ = is_valid_ && digit >= '0' && digit <= '9';
      number = number * 10 + (digit - '0');
    }
    is_valid_ = is_valid_ && text.size() == digits && number <= largest;
    return is_valid_ ? number : 0;
  }

  bool skip(char character) noexcept {
    const bool is_next = rest_.starts_with(character);
    rest_.remove_prefix(is_next ? 1 : 0);
    return is_next;
  }

  void expect(char character) noexcept { is_valid_ = skip(character) && is_valid_; }

  std::string_view rest_;
  std::string_view fraction_;
  bool is_valid_ = true;
};

}  // namespace

Value value_of(dom::element element) {
  using Kind = Value::Kind;
  switch (element.type()) {
    case dom::element_type::NULL_VALUE:
      return {Kind::kNull};
    case dom::element_type::BOOL:
      return {Kind::kBool, static_cast<bool>(element) ? 1.0 : 0.0};
    case dom::element_type::INT64:
      return integer_value(static_cast<std::int64_t>(element));
    case dom::element_type::UINT64:
      return integer_value(static_cast<std::uint64_t>(element));
    case dom::element_type::DOUBLE:
      return {.kind = Kind::kNumber, .number = static_cast<double>(element), .is_float = true};
    case dom::element_type::STRING:
      return string_value(static_cast<std::string_view>(element));
    default:
      return {Kind::kContainer};
  }
}

std::optional<Value> integer_in(std::string_view text) {
  return text.starts_with('-') ? parse_integer<std::int64_t>(text)
                               : parse_integer<std::uint64_t>(text);
}

std::int64_t remainder_of(const Value& integer, std::int64_t divisor) noexcept {
  const auto remainder =
      static_cast<std::int64_t>(magnitude_of(integer) % magnitude_of(integer_value(divisor)));
  return integer.number < 0 ? -remainder : remainder;
}

std::string json_of(const Value& value) {
  std::string json;
  if (value.kind == Value::Kind::kString) {
    append_json_string(json, value.text);
  } else if (value.kind != Value::Kind::kNumber) {
    json = value.kind == Value::Kind::kNull ? "null" : value.number != 0 ? "true" : "false";
  } else if (value.is_float) {
    append_json_float(json, value.number);
  } else {
    json = (value.number < 0 ? "-" : "") + std::to_string(magnitude_of(value));
  }
  return json;
}

std::optional<Value> moment_of(const Value& value) noexcept {
  const bool may_be_date = value.kind == Value::Kind::kString && !value.is_plain_text;
  return may_be_date ? DateParser(value.text).parse() : std::nullopt;
}

}  // namespace nearfield::collection
