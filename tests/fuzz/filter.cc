// An input is a filter, and on each further line the metadata of one more record.
#include <algorithm>
#include <string>

#include "corpora.h"
#include "nearfield/collection.h"
#include "target.h"

namespace nearfield::fuzz {
namespace {

constexpr ErrorCode kBadText = ErrorCode::kInvalidArgument;

std::vector<std::string> filter_seeds() {
  const std::string records = R"(
{"a":1,"b":"x","c":[1,2.5,"y",null,[3]],"d":{"e":true,"f":[{"g":-7},{"g":"é"}]}}
{"a":18446744073709551615,"a.b":null,"$c":1e300,"b":"","c":[],"d":{}}
{"a":-9223372036854775808,"b":"x\u0000\n","c":false}
{"t":["2024-02-29","2024-02-29 23:30:00,50-0030","2023-02-29","2024"],"d.f":{"g":"b"}}
{"t":"2024-03-01T02:00:00.500000000+02:00","d":{"f.g":"c"},"d.f.g":"e","d.f.g":1}
{"p":[{"lat":90,"lon":0},{"lat":-1.5,"lon":-180},{"lat":91,"lon":0}],"b":"Red 东京 push_back"})";
  const std::string polygon =
      R"({"p":{"$within":{"polygon":[{"lat":80,"lon":0},{"lat":70,"lon":120},{"lat":9,"lon":-120}],)"
      R"("holes":[[{"lat":85,"lon":0},{"lat":85,"lon":9},{"lat":86,"lon":0}]]}}})";
  std::vector<std::string> seeds{
      R"({})",
      R"({"a":{"$gte":1,"$lt":18446744073709551615},"b":"x"})",
      R"({"$or":[{"c":{"$in":[1,"y",null],"$eq":1}},{"d.f.g":{"$gt":"a","$lte":"z"}}]})",
      R"({"$not":{"$and":[{"a\\.b":{"$exists":true}},{"\\$c":{"$ne":2.5,"$nin":[false]}}]}})",
      R"({"t":{"$gt":"2024-02-29T00:00+00:00:01","$lt":"2025","$lte":"2024-03-01 00:00:00.5Z"}})",
      R"({"t":{"$in":["2024-03-01T01:00:00.5+01","2024"],"$ne":"2024-02-29T00:00:00Z"}})",
      R"({"$or":[{"$id":{"$in":[1,"2"],"$prefix":"1"}},{"$id":{"$gt":"3","$words":"copy"}}]})",
      R"({"b":{"$words":"东京 red","$contains":"_"},"t":{"$prefix":"2024","$size":{"$ne":1}}})",
      R"({"d.f":{"$size":2,"$elemMatch":{"$or":[{"g":{"$words":"É"}},{"$not":{"g":-7}}]}}})",
      R"({"p":{"$near":{"lat":0,"lon":179.5,"meters":2e5}}})",
      R"({"p":{"$within":{"box":{"south":-2,"west":170,"north":90,"east":-170}}}})",
      polygon};
  for (std::string& seed : seeds) {
    seed += records;
  }
  return seeds;
}

Collection collection_with(std::span<const std::string_view> metadata) {
  Collection collection({.device = "cpu"});
  collection.add({"bare"}, Rows(1, 2).view());
  for (const std::string_view text : metadata) {
    const std::string id = std::to_string(collection.size());
    if (succeeds(kBadText, [&] { collection.add({id}, Rows(1, 2).view(), {std::string(text)}); })) {
      collection.update({"1"}, {std::string(text)}, {.remove_keys = {"b"}});
    }
  }
  // What a merge has written must be fit to be written again.
  if (const std::optional<Record> merged = collection.get({"1"}).front()) {
    collection.add({"copy"}, Rows(1, 2).view(), {merged->metadata});
  }
  return collection;
}

bool run_filter(std::string_view input) {
  constexpr std::size_t kMostLines = 8;
  std::vector<std::string_view> lines = split(input, "\n");
  lines.resize(std::min(lines.size(), kMostLines));
  const Collection collection = collection_with(std::span(lines).subspan(1));
  const std::string filter(lines.front());
  std::size_t matches = 0;
  if (!succeeds(kBadText, [&] { matches = collection.count(filter); })) {
    return false;
  }
  const auto hits = collection.search(Rows(1, 2).view(), collection.size(), {.where = {filter}});
  require(hits.front().size() == matches, "a search finds all that its filter matches");
  for (const char* key : {"c", "t"}) {
    RecordCursor ordered = collection.records({.where = filter, .order_by = key});
    std::size_t records = 0;
    while (ordered.next()) {
      ++records;
    }
    require(records == matches, "an order has each match once");
    for (const Facet& facet : collection.facets(key)) {
      require(
          facet.count == collection.count(R"({")" + std::string(key) + "\":" + facet.value + "}"),
          "a facet counts what a filter on its value matches");
    }
  }
  // The negation may be nested past the limit.
  succeeds(kBadText, [&] {
    require(matches + collection.count(R"({"$not":)" + filter + "}") == collection.size(),
            "a record matches either a filter or its negation");
  });
  return true;
}

}  // namespace

Target filter_target() { return {.name = "filter", .seeds = filter_seeds, .run = run_filter}; }

}  // namespace nearfield::fuzz
