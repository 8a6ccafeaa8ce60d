#include "server/qdrant/query/groups.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "collection/search/groups.h"
#include "server/qdrant/filter/key_path.h"
#include "server/qdrant/filter/where.h"
#include "server/qdrant/query/runner.h"
#include "server/qdrant/wire/envelope.h"

namespace nearfield::server::qdrant {
namespace {

using collection::ResultGroup;

/// A search's `with_lookup`: the collection in which a group's value is the id of a point.
class GroupLookup {
 public:
  GroupLookup(Catalog& catalog, const Json& json)
      : served_(catalog.open((json.is_text() ? json : json.at("collection")).text())),
        source_(SearchedCollection::at_latest_commit(catalog, *served_)),
        writer_(source_.schema, {.with_payload = true}) {
    if (json.is_object()) {
      json.allow_only({"collection", "with_payload", "with_vectors", "with_vector"});
      writer_ = PointWriter(source_.schema, json, {.with_payload = true});
    }
  }

  /// Writes the member "lookup", if there is such a point.
  void write(JsonWriter& json, const ResultGroup& group) const {
    const JsonDocument document(group.value);
    const Json value = document.root();
    const std::optional<PointId> id = PointId::parse(value.is_text() ? value.text() : group.value);
    if (!id || id->is_uuid != value.is_text()) {
      return;
    }
    const collection::State& state = collection::state_of(*source_.snapshot);
    const std::uint32_t row = state.records.find(source_.schema->record_id(value));
    if (row != collection::kNoRow) {
      writer_.write_members(json.key("lookup").begin_object(),
                            state.read({&row, 1}, writer_.needs_vectors()).front());
      json.end_object();
    }
  }

 private:
  std::shared_ptr<Served> served_;
  SearchedCollection source_;
  PointWriter writer_;
};

/// As in Qdrant, only strings and integers make groups, and each search takes `group_size` times as
/// many points from every prefetch.
std::vector<ResultGroup> best_groups(SearchRunner& runner, const Stage& stage, const KeyPath& key,
                                     std::size_t group_size) {
  constexpr std::size_t kRunsAtOnce = 64;  // Bounds the memory of their prefetches.
  const auto run = [&](const collection::Selection& selection, std::size_t depth) {
    std::vector<collection::Ranked> lists;
    while (lists.size() < selection.queries.size()) {
      std::vector<StageRun> runs;
      for (std::size_t i = lists.size(); i < selection.queries.size() && runs.size() < kRunsAtOnce;
           ++i) {
        runs.push_back({.stage = &stage,
                        .limit = depth,
                        .where = std::string(collection::filter_at(selection.where, i)),
                        .prefetch_factor = group_size});
      }
      std::ranges::move(runner.run(std::move(runs)), std::back_inserter(lists));
    }
    for (collection::Ranked& list : lists) {
      list.is_complete = list.is_complete || list.rows.empty();
    }
    return lists;
  };
  const Strings keys{key.where_key() + ".strings()", key.where_key() + ".integers()"};
  // Points that are in no group must not crowd the others out of a prefetch.
  const std::string has_group =
      where::any({where::test(keys[0], "$except", "[]"), where::test(keys[1], "$except", "[]")});
  const collection::GroupedSearch search{
      .all = {.queries = {0}, .where = {stage.prefetches.empty() ? "{}" : has_group}},
      .run = run,
      .has_distances = stage.has_distances(),
      .is_fused = std::holds_alternative<FusedPrefetches>(stage.query)};
  return find_groups(runner.state().records, search, keys,
                     {.count = stage.limit, .group_size = group_size}, runner.cancellation())
      .front();
}

}  // namespace

std::string search_groups(const SearchedCollection& searched, const Request& request,
                          Dialect dialect) {
  const JsonDocument document(request.body);
  const Json body = document.root();
  const Stage stage = SearchReader(searched, dialect).read(body, /*has_groups=*/true);
  const PointWriter writer(searched.schema, body, {});
  const KeyPath key = KeyPath::read(body.at("group_by"));
  const std::optional<Json> size = body.find("group_size");
  const std::size_t group_size = size ? std::min<std::size_t>(size->whole(1), kMaxRows) : 3;
  std::optional<GroupLookup> lookup;
  if (const std::optional<Json> with_lookup = body.find("with_lookup")) {
    lookup.emplace(searched.catalog, *with_lookup);
  }

  SearchRunner runner(searched, call_options(request));
  JsonWriter json;
  json.begin_object().key("groups").begin_list();
  for (const ResultGroup& group : best_groups(runner, stage, key, group_size)) {
    json.begin_object().key("id").raw(group.value).key("hits");
    runner.write_points(json, stage, group.rows, writer);
    if (lookup) {
      lookup->write(json, group);
    }
    json.end_object();
  }
  return json.end_list().end_object().take();
}

}  // namespace nearfield::server::qdrant
