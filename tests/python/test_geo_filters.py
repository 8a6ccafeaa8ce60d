"""$near and $within, against plain geometry."""

import numpy as np
import pytest

from filter_model import collection_of, matching
from support import refused

EARTH_RADIUS = 6_371_008.8
GRID = np.array([(lat, lon) for lat in range(-90, 91, 10) for lon in range(-180, 181, 10)])
LATS, LONS = GRID.T


def places(*pairs):
    return [{"lat": lat, "lon": lon} for lat, lon in pairs]


@pytest.fixture(scope="module")
def world():
    return collection_of([{"at": place} for place in places(*GRID)])


def within(world, **area):
    return matching(world, {"at": {"$within": area}})


def rows(mask):
    return np.flatnonzero(mask).tolist()


def on_sphere(lat, lon):
    lat, lon = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def test_a_circle_anywhere_has_the_places_within_its_distance(world):
    random = np.random.default_rng(0)
    centers = [(90, 7), (-90, 0), (0, 180), (5, -180), *random.uniform(-1, 1, (40, 2)) * (90, 180)]
    for lat, lon in centers:
        meters = random.uniform(0, 3.5) * EARTH_RADIUS * random.choice([0.1, 1])
        angles = np.arccos(np.clip(on_sphere(LATS, LONS) @ on_sphere(lat, lon), -1, 1))
        near = {"lat": lat, "lon": lon, "meters": meters}
        assert matching(world, {"at": {"$near": near}}) == rows(angles * EARTH_RADIUS <= meters)


def test_a_circle_without_a_radius_has_every_spelling_of_its_center(world):
    def at(lat, lon):
        return matching(world, {"at": {"$near": {"lat": lat, "lon": lon, "meters": 0}}})

    assert at(90, 33) == rows(LATS == 90)
    assert at(np.float32(10), 180) == rows((LATS == 10) & (abs(LONS) == 180))


def test_a_box_includes_its_border_and_may_cross_the_antimeridian(world):
    def box(south, west, north, east):
        return within(world, box={"south": south, "west": west, "north": north, "east": east})

    assert box(0, 10, 0, 30) == rows((LATS == 0) & (LONS >= 10) & (LONS <= 30))
    assert box(-5, 165, 5, -170) == rows((LATS == 0) & (abs(LONS) >= 170))
    assert box(0, 175, 0, 180) == rows((LATS == 0) & (abs(LONS) == 180))
    assert box(80, 1, 90, 2) == rows(LATS == 90)
    assert box(-90, -180, 90, 180) == list(range(len(GRID)))


def test_a_triangle_has_the_same_places_wherever_it_is_moved(world):
    random = np.random.default_rng(0)
    for _ in range(60):
        corners, shift = random.integers(-8, 9, (3, 2)) * 10, random.integers(0, 36) * 10
        points = np.stack([LATS, (LONS - shift + 180) % 360 - 180], axis=1)
        edges, offsets = np.roll(corners, -1, axis=0) - corners, points[:, None] - corners
        sides = edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0]
        inside = (sides >= 0).all(1) | (sides <= 0).all(1)
        inside &= ((points >= corners.min(0)) & (points <= corners.max(0))).all(1)
        moved = [(lat, (lon + shift + 180) % 360 - 180) for lat, lon in corners]
        assert within(world, polygon=places(*moved)) == rows(inside)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("lons", [(0, 120, -120), (100, 0, -100, 100), (-180, -60, 60, 180)])
def test_a_polygon_round_a_pole_has_that_pole(world, sign, lons):
    ring = places(*[(sign * 70, lon) for lon in lons])
    assert within(world, polygon=ring) == rows(sign * LATS >= 70)


def test_a_polygon_may_be_as_wide_as_the_map_and_have_holes(world):
    band = places((-10, -180), (-10, 180), (10, 180), (10, -180))
    hole = places((-5, 175), (-5, -175), (5, -175), (5, 175))
    assert within(world, polygon=band) == rows(abs(LATS) <= 10)
    is_in_hole = (LATS == 0) & (abs(LONS) == 180)
    assert within(world, polygon=band, holes=[hole]) == rows((abs(LATS) <= 10) & ~is_in_hole)


def test_one_place_of_a_list_must_be_in_the_area_and_other_values_are_nowhere():
    berlin = {"lat": 52.52, "lon": 13.405, "name": "Berlin"}
    values = [berlin, [{"lat": 0, "lon": 0}, berlin], places((52.52, 0), (0, 13.405))]
    values += [{"lat": "52.52", "lon": 13.405}, {"lat": 52.52, "lon": 373.405}, [52.52, 13.405]]
    collection = collection_of([{"at": value} for value in values])
    near = {"at": {"$near": {"lat": 52.5, "lon": 13.4, "meters": 2300}}}
    assert matching(collection, near) == [0, 1]
    assert matching(collection, {"$not": near}) == [2, 3, 4, 5]
    near["at"]["$near"]["meters"] = 2200
    assert matching(collection, near) == []


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"$near": [1, 2]}, '"lat" from -90'),
        ({"$near": {"lat": 91, "lon": 0, "meters": 1}}, '"lat" from -90'),
        ({"$near": {"lat": 0, "lon": 0, "meters": -1}}, '"meters" from 0'),
        ({"$near": {"lat": 0, "lon": 0, "km": 1}}, '"meters"'),
        ({"$within": 1}, '"box"'),
        ({"$within": {"circle": {}}}, '"polygon"'),
        ({"$within": {"box": {"south": 2, "west": 0, "north": 1, "east": 1}}}, "at most"),
        ({"$within": {"polygon": places((0, 0), (1, 1))}}, "three corners"),
        ({"$within": {"polygon": places((0, 0), (1, 1), (0, 181))}}, "corner 2"),
        ({"$within": {"polygon": places((0, 0)) * 10_001}}, "limit of 10000"),
    ],
)
def test_a_wrong_area_says_why(world, condition, message):
    with refused(f'"at".*{message}'):
        world.count({"at": condition})
