#include "collection/filter/geo.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "base/errors.h"

namespace nearfield::collection {
namespace {

constexpr double kPole = 90;
constexpr double kHalfTurn = 180;
constexpr double kTurn = 360;
constexpr double kRadiansPerDegree = std::numbers::pi / kHalfTurn;
constexpr double kEarthRadiusMeters = 6'371'008.8;

/// The number under a key, or NaN. The last of a repeated key is the one that counts.
double number_at(dom::element object, std::string_view key) {
  double number = std::numeric_limits<double>::quiet_NaN();
  if (object.is_object()) {
    for (const dom::key_value_pair member : dom::object(object)) {
      if (member.key == key && member.value.is_number()) {
        number = static_cast<double>(member.value);
      }
    }
  }
  return number;
}

bool is_on_earth(Point point) {
  return std::abs(point.lat) <= kPole && std::abs(point.lon) <= kHalfTurn;
}

std::size_t members_of(dom::element object) {
  return object.is_object() ? dom::object(object).size() : 0;
}

double haversine(double degrees) { return std::pow(std::sin(degrees * kRadiansPerDegree / 2), 2); }

/// Exactly 0 at a pole, so that the longitude does not matter there.
double cosine_of_latitude(double lat) {
  return std::sin((kPole - std::abs(lat)) * kRadiansPerDegree);
}

/// The inside of a closed line whose edges are straight on a map of latitude against longitude.
class Ring {
 public:
  explicit Ring(std::vector<Point> corners) {
    if (corners.front().lat == corners.back().lat && corners.front().lon == corners.back().lon) {
      corners.pop_back();
    }
    // If the ring goes round a pole, it is cut open from there to its nearest corner.
    const auto [lowest, highest] = std::ranges::minmax_element(corners, {}, &Point::lat);
    const bool is_northern = highest->lat >= -lowest->lat;
    std::ranges::rotate(corners, is_northern ? highest : lowest);
    unwrap(corners);
    if (const Point first = path_.front(), last = path_.back(); first.lon != last.lon) {
      const double pole = is_northern ? kPole : -kPole;
      path_.insert(path_.end(), {{pole, last.lon}, {pole, first.lon}, first});
    }
    const auto lats = std::ranges::minmax(path_, {}, &Point::lat);
    const auto lons = std::ranges::minmax(path_, {}, &Point::lon);
    south_west_ = {lats.min.lat, lons.min.lon};
    north_east_ = {lats.max.lat, lons.max.lon};
  }

  [[nodiscard]] double south() const noexcept { return south_west_.lat; }
  [[nodiscard]] double north() const noexcept { return north_east_.lat; }

  [[nodiscard]] bool contains(Point point, bool has_border = true) const {
    if (point.lat < south() || point.lat > north()) {
      return false;
    }
    const auto is_inside_after = [&](double turn) {
      const double lon = point.lon + turn;
      return lon >= south_west_.lon && lon <= north_east_.lon &&
             encloses({point.lat, lon}, has_border);
    };
    return (has_border && std::abs(point.lat) == kPole) || is_inside_after(0) ||
           is_inside_after(kTurn) || is_inside_after(-kTurn);
  }

 private:
  /// Follows each edge the shorter way round, letting longitudes run past 180, back to the first
  /// corner. The exception is the edge from -180 to 180 of a shape that is as wide as the map, and
  /// so has a side on the map's border.
  void unwrap(const std::vector<Point>& corners) {
    const auto corner = [&](std::size_t index) { return corners[index % corners.size()]; };
    double turns = 0;
    path_.push_back(corners.front());
    for (std::size_t i = corners.size(); i < 2 * corners.size(); ++i) {
      const Point to = corner(i + 1);
      const double step = to.lon - corner(i).lon;
      const bool spans_map = std::abs(step) == kTurn &&
                             (corner(i - 1).lon == corner(i).lon || corner(i + 2).lon == to.lon);
      if (std::abs(step) > kHalfTurn && !spans_map) {
        turns -= std::copysign(kTurn, step);
      }
      path_.push_back({to.lat, to.lon + turns});
    }
  }

  /// Whether a ray to the east crosses an odd number of edges or, on an edge, `has_border`.
  [[nodiscard]] bool encloses(Point point, bool has_border) const {
    bool is_inside = false;
    for (std::size_t i = 1; i < path_.size(); ++i) {
      const auto [low, high] =
          std::minmax(path_[i - 1], path_[i], [](Point a, Point b) { return a.lat < b.lat; });
      if (point.lat < low.lat || point.lat > high.lat) {
        continue;
      }
      const double to_edge = (high.lon - low.lon) * (point.lat - low.lat) -
                             (point.lon - low.lon) * (high.lat - low.lat);
      if (to_edge == 0 && (point.lon - low.lon) * (point.lon - high.lon) <= 0) {
        return has_border;
      }
      is_inside = is_inside != (to_edge > 0 && point.lat < high.lat);
    }
    return is_inside;
  }

  std::vector<Point> path_;  ///< Ends where it starts.
  Point south_west_;
  Point north_east_;
};

Area parse_box(dom::element box, bool has_border, std::string_view subject) {
  const Point from{number_at(box, "south"), number_at(box, "west")};
  const Point to{number_at(box, "north"), number_at(box, "east")};
  if (members_of(box) != 4 || !is_on_earth(from) || !is_on_earth(to) || from.lat > to.lat) {
    refuse(subject, R"( needs a box with "south" at most "north", from -90 to 90, )",
           R"(and "west" and "east" from -180 to 180)");
  }
  if (!has_border) {
    return {from.lat, to.lat, [=](Point point) {
              const bool is_east = point.lon > from.lon;
              const bool is_west = point.lon < to.lon;
              return point.lat > from.lat && point.lat < to.lat &&
                     (from.lon <= to.lon ? is_east && is_west : is_east || is_west);
            }};
  }
  const auto spans = [=](double lon) {
    return from.lon <= to.lon ? lon >= from.lon && lon <= to.lon : lon >= from.lon || lon <= to.lon;
  };
  return {from.lat, to.lat, [=](Point point) {
            return std::abs(point.lat) == kPole || spans(point.lon) ||
                   (std::abs(point.lon) == kHalfTurn && spans(-point.lon));
          }};
}

/// Adds its corners to `count`.
Ring parse_ring(dom::element list, std::size_t& count, std::string_view subject) {
  if (!list.is_array() || dom::array(list).size() < 3) {
    refuse(subject, " needs a list of at least three corners for a polygon, and for each hole");
  }
  count += dom::array(list).size();
  if (count > kMaxCorners) {
    refuse(subject, " has a polygon with more than the limit of ", kMaxCorners,
           " corners; simplify it");
  }
  std::vector<Point> corners;
  for (const dom::element element : dom::array(list)) {
    const std::optional<Point> corner = point_of(element);
    if (!corner) {
      refuse(subject, R"( needs "lat" from -90 to 90 and "lon" from -180 to 180 for corner )",
             corners.size());
    }
    corners.push_back(*corner);
  }
  return Ring(std::move(corners));
}

}  // namespace

std::optional<Point> point_of(dom::element element) {
  const Point point{number_at(element, "lat"), number_at(element, "lon")};
  return is_on_earth(point) ? std::optional(point) : std::nullopt;
}

double meters_between(Point from, Point to) {
  const double across = cosine_of_latitude(from.lat) * cosine_of_latitude(to.lat);
  const double sum = haversine(to.lat - from.lat) + across * haversine(to.lon - from.lon);
  return 2 * kEarthRadiusMeters * std::asin(std::sqrt(std::min(sum, 1.0)));
}

Area parse_near(dom::element operand, std::string_view subject) {
  const std::optional<Point> center = point_of(operand);
  const double meters = number_at(operand, "meters");
  if (members_of(operand) != 3 || !center || std::isnan(meters) || meters < 0) {
    refuse(subject, R"( needs "lat" from -90 to 90, "lon" from -180 to 180 and "meters" from 0 )",
           "for $near, and nothing else");
  }
  const double degrees = meters / kEarthRadiusMeters / kRadiansPerDegree;
  const double most = degrees < kHalfTurn ? haversine(degrees) : 2;
  return {center->lat - degrees, center->lat + degrees,
          [from = *center, cosine = cosine_of_latitude(center->lat), most](Point to) {
            const double across = haversine(std::remainder(to.lon - from.lon, kTurn));
            return haversine(to.lat - from.lat) + cosine * cosine_of_latitude(to.lat) * across <=
                   most;
          }};
}

Area parse_within(dom::element operand, std::string_view subject) {
  bool has_border = true;
  const std::size_t members =
      members_of(operand) - (operand["border"].get(has_border) == simdjson::SUCCESS ? 1 : 0);
  dom::element shape;
  if (members == 1 && operand["box"].get(shape) == simdjson::SUCCESS) {
    return parse_box(shape, has_border, subject);
  }
  dom::array hole_lists;
  const bool has_holes = operand["holes"].get(hole_lists) == simdjson::SUCCESS;
  if (members != (has_holes ? 2 : 1) || operand["polygon"].get(shape) != simdjson::SUCCESS) {
    refuse(subject, R"( needs {"box": {"south": ..., "west": ..., "north": ..., "east": ...}} )",
           R"(for $within, or {"polygon": [{"lat": ..., "lon": ...}, ...]} with any "holes")");
  }
  std::size_t corners = 0;
  const Ring outline = parse_ring(shape, corners, subject);
  std::vector<Ring> holes;
  if (has_holes) {
    for (const dom::element list : hole_lists) {
      holes.push_back(parse_ring(list, corners, subject));
    }
  }
  return {outline.south(), outline.north(), [outline, holes, has_border](Point point) {
            return outline.contains(point, has_border) &&
                   std::ranges::none_of(holes,
                                        [&](const Ring& hole) { return hole.contains(point); });
          }};
}

}  // namespace nearfield::collection
