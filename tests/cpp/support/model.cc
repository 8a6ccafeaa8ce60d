#include "support/model.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace nearfield::test {
namespace {

constexpr std::size_t kGroups = 5;

std::string in_group(std::size_t group) { return R"({"group":)" + std::to_string(group) + "}"; }

Step put(Model model, Strings ids, bool only_new, Random& random) {
  std::set<std::string> seen;
  std::erase_if(ids, [&](const std::string& id) {
    return only_new && (model.records.contains(id) || !seen.insert(id).second);
  });
  UpsertOptions options;
  if (const std::size_t group = random.below(4 * kGroups); !only_new && group < kGroups) {
    options.replace_where = in_group(group);
    std::erase_if(model.records, [&](const auto& record) { return record.second.group == group; });
  }
  const Vectors vectors = random.integers(ids.size(), Model::kDim, -9, 9);
  Strings metadata;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::size_t group = random.below(kGroups);
    metadata.push_back(in_group(group));
    model.records[ids[i]] = {{vectors[i].begin(), vectors[i].end()}, group};
  }
  return {[=](Collection& collection) {
            if (only_new) {
              collection.add(ids, vectors.view(), metadata);
            } else {
              collection.upsert(ids, vectors.view(), metadata, options);
            }
          },
          model};
}

Step update(Model model, Strings ids, Random& random) {
  std::set<std::string> seen;
  const std::size_t group = random.below(2 * kGroups);
  UpdateOptions options;
  if (group < kGroups) {
    options.where = in_group(group);
  }
  // Without a filter an id may repeat, and its last update wins.
  std::erase_if(ids, [&](const std::string& id) {
    return !model.records.contains(id) || (options.where && !seen.insert(id).second);
  });
  Strings metadata;
  std::set<std::string> updated;
  for (const std::string& id : ids) {
    const std::size_t next = random.below(kGroups);
    metadata.push_back(in_group(next));
    if (!options.where || model.records[id].group == group) {
      model.records[id].group = next;
      updated.insert(id);
    }
  }
  return {[=, count = updated.size()](Collection& collection) {
            EXPECT_EQ(collection.update(ids, metadata, options), count);
          },
          model};
}

Step update_where(Model model, Random& random) {
  const std::size_t from = random.below(kGroups);
  const std::size_t to = random.below(kGroups);
  std::size_t count = 0;
  for (auto& [id, entry] : model.records) {
    if (entry.group == from) {
      entry.group = to;
      ++count;
    }
  }
  return {[=](Collection& collection) {
            EXPECT_EQ(collection.update_where(in_group(from), in_group(to)), count);
          },
          model};
}

Step remove(Model model, const Strings& ids, Random& random) {
  const std::size_t group = random.below(kGroups);
  const std::size_t how = random.below(3);
  const RemoveOptions options{.ids = how != 0 ? std::optional(ids) : std::nullopt,
                              .where = how != 1 ? std::optional(in_group(group)) : std::nullopt};
  const std::size_t count = std::erase_if(model.records, [&](const auto& record) {
    return (!options.ids || std::ranges::count(ids, record.first) > 0) &&
           (!options.where || record.second.group == group);
  });
  return {[=](Collection& collection) { EXPECT_EQ(collection.remove(options), count); }, model};
}

float distance_from_origin(const std::vector<float>& vector) {
  return static_cast<float>(length(vector));
}

/// Whether the hits are the group's best three records, up to ties.
bool are_best(const Hits& hits, const Model& model, std::size_t group) {
  std::vector<float> best;
  for (const auto& [id, entry] : model.records) {
    if (entry.group == group) {
      best.push_back(distance_from_origin(entry.vector));
    }
  }
  std::ranges::sort(best);
  best.resize(std::min<std::size_t>(best.size(), 3));
  return std::ranges::equal(hits, best, {}, &Hit::score) &&
         std::ranges::all_of(hits, [&](const Hit& hit) {
           const auto record = model.records.find(hit.id);
           return record != model.records.end() && record->second.group == group &&
                  hit.score == distance_from_origin(record->second.vector);
         });
}

}  // namespace

::testing::AssertionResult Model::matches(const Collection& collection) const {
  if (collection.size() != records.size() || collection.count() != records.size()) {
    return ::testing::AssertionFailure() << collection.size() << " records, not " << records.size();
  }
  Strings ids;
  RecordCursor cursor = collection.records({.with_vectors = false});
  while (const std::optional<Record> record = cursor.next()) {
    ids.push_back(record->id);
  }
  std::ranges::sort(ids);
  if (!std::ranges::equal(ids, records, {}, {}, [](const auto& record) { return record.first; })) {
    return ::testing::AssertionFailure() << "the ids differ";
  }
  const std::vector<std::optional<Record>> found = collection.get(ids);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const Record record = found[i].value_or(Record{});
    const Entry& entry = records.at(ids[i]);
    if (record.vector != entry.vector || record.metadata != in_group(entry.group)) {
      return ::testing::AssertionFailure() << "record " << ids[i] << " differs";
    }
  }

  const std::size_t group = records.size() % kGroups;
  const auto members = static_cast<std::size_t>(
      std::ranges::count(records, group, [](const auto& record) { return record.second.group; }));
  const Vectors origin(1, kDim);
  const auto finds_best = [&](Method method) {
    const QueryOptions options{.where = {in_group(group)}, .ef = 1'000, .method = method};
    return are_best(collection.search(origin.view(), 3, options).front(), *this, group);
  };
  if (collection.count(in_group(group)) != members || !finds_best(Method::kScan) ||
      (collection.info().hnsw && !finds_best(Method::kWalk))) {
    return ::testing::AssertionFailure() << "a filter or a search disagrees";
  }
  return ::testing::AssertionSuccess();
}

Step step_of(Write kind, const Model& before, const Strings& ids, Random& random) {
  switch (kind) {
    case Write::kUpdate:
      return update(before, ids, random);
    case Write::kUpdateWhere:
      return update_where(before, random);
    case Write::kRemove:
      return remove(before, ids, random);
    default:
      return put(before, ids, kind == Write::kAdd, random);
  }
}

Strings random_ids(std::size_t count, std::size_t limit, Random& random) {
  Strings ids;
  while (ids.size() < count) {
    ids.push_back(std::to_string(random.below(limit)));
  }
  return ids;
}

Step random_step(const Model& before, std::size_t ids, std::size_t batch, Random& random) {
  const Strings chosen = random_ids(1 + random.below(batch), ids, random);
  const std::size_t kind = random.below(40);
  if (kind < 21) {
    return put(before, chosen, kind < 8, random);
  }
  if (kind < 25) {
    return update(before, chosen, random);
  }
  if (kind < 28) {
    return update_where(before, random);
  }
  if (kind < 35) {
    return remove(before, chosen, random);
  }
  if (kind < 37) {
    const IndexChoice index = kind == 35 ? IndexChoice(Index::kFlat)
                                         : Hnsw{.m = 2 + random.below(3), .ef_construction = 6};
    return {[=](Collection& collection) { collection.set_index(index); }, before};
  }
  if (kind < 39) {
    return {[](Collection& collection) { collection.compact(); }, before};
  }
  return {[](Collection& collection) { collection.clear(); }, {}};
}

CollectionOptions following(const std::string& device) {
  return {.device = device, .read_only = true, .follow = true};
}

CollectionOptions exclusively(const std::string& device) {
  return {.device = device, .exclusive = true};
}

Strings numbered(std::size_t count, std::size_t first) {
  Strings ids;
  while (ids.size() < count) {
    ids.push_back(std::to_string(first + ids.size()));
  }
  return ids;
}

}  // namespace nearfield::test
