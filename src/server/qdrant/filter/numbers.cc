#include "server/qdrant/filter/numbers.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace nearfield::server::qdrant {

collection::Value read_number_or_date(const Json& given) {
  const collection::Value value = collection::value_of(given.element());
  if (!given.is_number() && !collection::moment_of(value)) {
    given.refuse("must be a number, or a date such as 2024-03-01T18:00:00Z");
  }
  return value;
}

collection::Value as_number(const collection::Value& value) {
  const std::optional<collection::Value> moment = collection::moment_of(value);
  if (!moment) {
    return value;
  }
  std::string fraction(moment->text);
  fraction.resize(6, '0');
  const auto seconds = static_cast<std::int64_t>(moment->number);
  return *collection::integer_in(std::to_string(seconds * 1'000'000 + std::stoi(fraction)));
}

std::string date_of(const collection::Value& number, std::int64_t shift) {
  using std::chrono::microseconds;
  constexpr std::int64_t kFirst = -62'167'219'200'000'000;
  constexpr std::int64_t kLast = 253'402'300'799'999'999;
  const auto whole = static_cast<std::int64_t>(std::clamp(number.number, -1e18, 1e18));
  const std::chrono::sys_time<microseconds> moment(
      microseconds(std::clamp(whole + number.remainder + shift, kFirst, kLast)));
  const auto midnight = std::chrono::floor<std::chrono::days>(moment);
  const std::chrono::year_month_day day(midnight);
  const std::chrono::hh_mm_ss time(moment - midnight);
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), R"("%04d-%02u-%02uT%02d:%02d:%02d.%06d")",
                static_cast<int>(day.year()), static_cast<unsigned>(day.month()),
                static_cast<unsigned>(day.day()), static_cast<int>(time.hours().count()),
                static_cast<int>(time.minutes().count()), static_cast<int>(time.seconds().count()),
                static_cast<int>(time.subseconds().count()));
  return text.data();
}

}  // namespace nearfield::server::qdrant
