// Qdrant's areas. None includes its border.
#include <cmath>
#include <vector>

#include "collection/filter/geo.h"
#include "server/qdrant/filter/conditions.h"
#include "server/qdrant/filter/where.h"

namespace nearfield::server::qdrant {
namespace {

collection::Point read_place(const Json& place) {
  const std::optional<collection::Point> point = collection::point_of(place.element());
  if (!point) {
    place.refuse(R"(must have a "lat" from -90 to 90 and a "lon" from -180 to 180)");
  }
  return *point;
}

JsonWriter& write_place(JsonWriter& json, collection::Point place) {
  return json.key("lat").number(place.lat).key("lon").number(place.lon);
}

/// Qdrant's edges never cross the antimeridian, while ours take the shorter way round. So an edge
/// that spans over half of the map gets a corner in its middle.
void write_ring(JsonWriter& json, const Json& line) {
  line.allow_only({"points"});
  std::vector<collection::Point> corners;
  for (const Json& corner : line.at("points").items()) {
    corners.push_back(read_place(corner));
  }
  if (corners.size() < 4 || corners.front().lat != corners.back().lat ||
      corners.front().lon != corners.back().lon) {
    line.refuse("must have at least 4 points, of which the last equals the first");
  }
  json.begin_list();
  for (std::size_t i = 1; i < corners.size(); ++i) {
    const collection::Point from = corners[i - 1];
    const collection::Point to = corners[i];
    if (std::abs(to.lon - from.lon) > 180) {
      write_place(json.begin_object(), {(from.lat + to.lat) / 2, (from.lon + to.lon) / 2})
          .end_object();
    }
    write_place(json.begin_object(), to).end_object();
  }
  json.end_list();
}

}  // namespace

std::string geo_box_condition(const Json& box, const FilteredKey& key) {
  box.allow_only({"top_left", "bottom_right"});
  const auto [north, west] = read_place(box.at("top_left"));
  const auto [south, east] = read_place(box.at("bottom_right"));
  if (south > north) {
    return std::string(where::kNothing);
  }
  JsonWriter json;
  json.begin_object().key("border").boolean(false).key("box").begin_object();
  json.key("south").number(south).key("west").number(west);
  json.key("north").number(north).key("east").number(east);
  return where::test(key.path, "$within", json.end_object().end_object().take());
}

std::string geo_radius_condition(const Json& circle, const FilteredKey& key) {
  circle.allow_only({"center", "radius"});
  const collection::Point center = read_place(circle.at("center"));
  const double meters = circle.at("radius").number();
  if (meters <= 0) {
    return std::string(where::kNothing);
  }
  JsonWriter json;
  write_place(json.begin_object(), center).key("meters").number(std::nextafter(meters, 0.0));
  return where::test(key.path, "$near", json.end_object().take());
}

std::string geo_polygon_condition(const Json& polygon, const FilteredKey& key) {
  polygon.allow_only({"exterior", "interiors"});
  JsonWriter json;
  json.begin_object().key("border").boolean(false).key("polygon");
  write_ring(json, polygon.at("exterior"));
  json.key("holes").begin_list();
  if (const std::optional<Json> holes = polygon.find("interiors")) {
    for (const Json& hole : holes->items()) {
      write_ring(json, hole);
    }
  }
  return where::test(key.path, "$within", json.end_list().end_object().take());
}

}  // namespace nearfield::server::qdrant
