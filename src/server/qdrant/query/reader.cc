#include "server/qdrant/query/reader.h"

#include <algorithm>
#include <utility>

#include "server/qdrant/filter/filter.h"
#include "server/qdrant/query/vector_query.h"

namespace nearfield::server::qdrant {
namespace {

std::string_view vector_name_in(const Json& stage, Dialect dialect) {
  const Json holder = dialect == Dialect::kSearch ? stage.at("vector") : stage;
  const std::optional<Json> name = holder.is_object()
                                       ? holder.find(dialect == Dialect::kSearch ? "name" : "using")
                                       : std::nullopt;
  return name ? name->text() : "";
}

void read_search_params(const Json& params, Stage& stage) {
  params.allow_only({"hnsw_ef", "exact", "quantization", "indexed_only", "acorn", "idf"});
  if (const std::optional<Json> ef = params.find("hnsw_ef")) {
    stage.ef = std::clamp<std::size_t>(ef->whole(), 1, kMaxRows);
  }
  if (const std::optional<Json> exact = params.find("exact")) {
    stage.exact = exact->boolean();
  }
  if (const std::optional<Json> idf = params.find("idf"); idf && idf->dump() != R"("global")") {
    idf->refuse(R"(must be "global": nearfield does not support an idf corpus)");
  }
}

FusedPrefetches read_rrf(const Json& rrf, std::size_t prefetches) {
  rrf.allow_only({"k", "weights"});
  FusedPrefetches fusion;
  if (const std::optional<Json> k = rrf.find("k")) {
    fusion.k = static_cast<double>(k->whole(1));
  }
  if (const std::optional<Json> list = rrf.find("weights")) {
    std::vector<float> weights;
    if (list->append_floats(weights) != prefetches) {
      list->refuse("has ", weights.size(), " weights, but there are ", prefetches, " prefetches");
    }
    for (const float weight : weights) {
      fusion.weights.push_back(std::max(weight, 0.0F));
    }
  }
  return fusion;
}

}  // namespace

SearchedCollection SearchedCollection::at_latest_commit(Catalog& catalog, Served& served) {
  Snapshot snapshot = served.collection.snapshot();
  return {catalog, served, schema_of(served), std::move(snapshot)};
}

Stage SearchReader::read(const Json& search, bool has_groups) {
  check_keys(search, has_groups);
  stages_ = 0;
  Stage stage = read_stage(search, 1);
  stage.excluded = std::exchange(named_records_, {});
  return stage;
}

void SearchReader::check_keys(const Json& search, bool has_groups) const {
  using Keys = std::vector<std::string_view>;
  static const Keys common{"filter",       "params",      "score_threshold", "limit",
                           "with_payload", "with_vector", "with_vectors"};
  static const Keys of_groups{"group_by", "group_size", "with_lookup"};
  static const Keys of_pages{"offset", "top"};
  static const std::vector<Keys> of_dialects{
      {"query", "prefetch", "using", "lookup_from"},
      {"vector"},
      {"positive", "negative", "strategy", "using", "lookup_from"},
      {"target", "context", "using", "lookup_from"}};
  if (!search.is_object()) {
    search.refuse("must be an object");
  }
  for (const dom::key_value_pair member : dom::object(search.element())) {
    const auto is_in = [&](const Keys& keys) {
      return std::ranges::find(keys, member.key) != keys.end();
    };
    if (!member.value.is_null() && !is_in(common) && !is_in(has_groups ? of_groups : of_pages) &&
        !is_in(of_dialects[static_cast<std::size_t>(dialect_)])) {
      search.refuse("has \"", member.key, "\", which nearfield does not support there");
    }
  }
}

Stage SearchReader::read_stage(const Json& json, std::size_t depth) {
  if (depth > kMaxQueryDepth) {
    json.refuse("is nested too deep: a query and its prefetches may have ", kMaxQueryDepth,
                " levels");
  }
  if (++stages_ > kMaxQueries) {
    refuse("a query has more than ", kMaxQueries - 1, " prefetches");
  }
  Stage stage;
  stage.where = where_of(json.find("filter"), *searched_.schema);
  if (const std::optional<Json> limit = json.find(json.find("top") ? "top" : "limit")) {
    stage.limit = std::min<std::size_t>(limit->whole(1), kMaxRows);
  }
  if (const std::optional<Json> offset = json.find("offset")) {
    stage.offset = std::min<std::size_t>(offset->whole(), kMaxRows);
  }
  if (const std::optional<Json> threshold = json.find("score_threshold")) {
    stage.threshold = static_cast<float>(threshold->number());
  }
  if (const std::optional<Json> params = json.find("params")) {
    read_search_params(*params, stage);
  }
  if (const std::optional<Json> prefetch = json.find("prefetch")) {
    for (const Json& inner : prefetch->is_list() ? prefetch->items() : std::vector{*prefetch}) {
      inner.allow_only({"query", "prefetch", "using", "lookup_from", "filter", "params",
                        "score_threshold", "limit"});
      stage.prefetches.push_back(read_stage(inner, depth + 1));
    }
  }
  read_query(json, stage);

  // One search may always rank the whole collection a few times over.
  constexpr std::size_t kResultsAllowed = std::size_t{1} << 24;
  results_ += std::min(stage.offset + stage.limit, points_);
  if (const std::size_t most = std::max(kResultsAllowed, 4 * points_); results_ > most) {
    refuse("the limits and offsets of this request add up to more than ", most,
           " results; lower them, or split the request");
  }
  return stage;
}

void SearchReader::read_query(const Json& json, Stage& stage) {
  if (dialect_ != Dialect::kQuery) {
    read_vector_query(json, json, stage);
    return;
  }
  const std::optional<Json> query = json.find("query");
  const auto find = [&](std::string_view key) {
    return query->is_object() ? query->find(key) : std::nullopt;
  };
  if (!query) {
    if (!stage.prefetches.empty() || stage.threshold) {
      json.refuse("has a prefetch or a score_threshold, so it must have a query");
    }
  } else if (const std::optional<Json> fusion = find("fusion")) {
    query->allow_only({"fusion"});
    const bool is_rrf = fusion->choice({"rrf", "dbsf"}) == 0;
    stage.query = FusedPrefetches{.method = is_rrf ? Fusion::Method::kRrf : Fusion::Method::kDbsf};
  } else if (const std::optional<Json> rrf = find("rrf")) {
    query->allow_only({"rrf"});
    stage.query = read_rrf(*rrf, stage.prefetches.size());
  } else if (find("formula")) {
    stage.query = read_formula(*query, *searched_.schema);
  } else if (const std::optional<Json> order = find("order_by")) {
    query->allow_only({"order_by"});
    stage.query = OrderBy(*order, *searched_.schema);
    if (stage.threshold) {
      json.refuse("has a score_threshold, but order_by gives no scores");
    }
  } else if (const std::optional<Json> sample = find("sample")) {
    query->allow_only({"sample"});
    static_cast<void>(sample->choice({"random"}));
    stage.query = RandomSample{};
    stage.offset = stage.prefetches.empty() ? 0 : stage.offset;
  } else {
    read_vector_query(json, *query, stage);
  }
  if (stage.prefetches.empty() && (std::holds_alternative<FusedPrefetches>(stage.query) ||
                                   std::holds_alternative<Formula>(stage.query))) {
    query->refuse("ranks the results of prefetches, but there are none");
  }
}

void SearchReader::read_vector_query(const Json& json, const Json& query, Stage& stage) {
  stage.vector = &searched_.schema->vector(vector_name_in(json, dialect_));
  stage.exact = stage.exact || points_ < stage.vector->exact_below;
  VectorQueryReader(searched_, json.find("lookup_from"), stage, named_records_)
      .read(query, dialect_);
}

}  // namespace nearfield::server::qdrant
