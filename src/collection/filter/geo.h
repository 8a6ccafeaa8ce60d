// Places on Earth, and the areas that `$near` and `$within` name.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>

#include "collection/records/json.h"

namespace nearfield::collection {

/// The most corners of a polygon and its holes together.
inline constexpr std::size_t kMaxCorners = 10'000;

/// In degrees.
struct Point {
  double lat = 0;
  double lon = 0;
};

/// Returns nothing unless it is an object with a "lat" from -90 to 90 and a "lon" from -180 to 180.
[[nodiscard]] std::optional<Point> point_of(dom::element element);

/// Along a great circle, on a sphere with the Earth's mean radius.
[[nodiscard]] double meters_between(Point from, Point to);

/// The points from latitude `south` to `north` for which `contains` holds.
struct Area {
  double south = 0;
  double north = 0;
  std::function<bool(Point)> contains{};
};

/// These parse the operands of `$near` and `$within`. They throw kInvalidArgument, with a message
/// that starts with `subject`.
[[nodiscard]] Area parse_near(dom::element operand, std::string_view subject);
[[nodiscard]] Area parse_within(dom::element operand, std::string_view subject);

}  // namespace nearfield::collection
