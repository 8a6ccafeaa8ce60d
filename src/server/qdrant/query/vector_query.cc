#include "server/qdrant/query/vector_query.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "collection/state/state.h"
#include "server/http/message.h"
#include "server/qdrant/points/vectors.h"

namespace nearfield::server::qdrant {

using Role = Example::Role;

void VectorQueryReader::read(const Json& query, Dialect dialect) {
  if (dialect == Dialect::kSearch) {
    const Json vector = query.at("vector");
    if (vector.is_object()) {
      vector.allow_only({"name", "vector"});
    }
    stage_.query =
        Nearest{read_vector(vector.is_object() ? vector.at("vector") : vector, *stage_.vector)};
  } else if (dialect == Dialect::kRecommend) {
    read_recommend(query);
  } else if (dialect == Dialect::kDiscover) {
    read_discover(query.find("target"), query.find("context"));
  } else if (!query.is_object() || query.find("indices")) {
    stage_.query = Nearest{vector_of(query)};
  } else if (query.find("nearest")) {
    read_nearest(query);
  } else if (const std::optional<Json> recommend = query.find("recommend")) {
    query.allow_only({"recommend"});
    recommend->allow_only({"positive", "negative", "strategy"});
    read_recommend(*recommend);
  } else if (const std::optional<Json> discover = query.find("discover")) {
    query.allow_only({"discover"});
    discover->allow_only({"target", "context"});
    read_discover(discover->at("target"), discover->find("context"));
  } else if (const std::optional<Json> feedback = query.find("relevance_feedback")) {
    query.allow_only({"relevance_feedback"});
    read_feedback(*feedback);
  } else {
    refuse_inference(query);
    query.allow_only({"context"});
    if (query.element()["context"].error() != simdjson::SUCCESS) {  // It alone may be null.
      query.refuse(R"(must be a vector or an id, or have a kind of query, such as "nearest", )",
                   "that is not null");
    }
    read_discover(std::nullopt, query.find("context"));
  }
}

void VectorQueryReader::read_nearest(const Json& query) {
  query.allow_only({"nearest", "mmr"});
  Nearest nearest{vector_of(query.at("nearest"))};
  if (const std::optional<Json> json = query.find("mmr")) {
    json->allow_only({"diversity", "candidates_limit"});
    Mmr& mmr = nearest.mmr.emplace(Mmr{.candidates = stage_.limit});
    if (const std::optional<Json> diversity = json->find("diversity")) {
      mmr.diversity = diversity->number();
      if (mmr.diversity < 0 || mmr.diversity > 1) {
        diversity->refuse("must be from 0 to 1");
      }
    }
    if (const std::optional<Json> candidates = json->find("candidates_limit")) {
      mmr.candidates = candidates->whole(0, kMaxMmrCandidates);
    } else if (std::min(stage_.limit, searched_.served.last_known_size()) > kMaxMmrCandidates) {
      json->refuse("takes at most ", kMaxMmrCandidates, " candidates; set its candidates_limit");
    }
  }
  stage_.query = std::move(nearest);
}

void VectorQueryReader::read_recommend(const Json& recommend) {
  enum Strategy : std::uint8_t { kAverageVector, kBestScore, kSumScores };
  const std::optional<Json> name = recommend.find("strategy");
  const std::size_t strategy =
      name ? name->choice({"average_vector", "best_score", "sum_scores"}) : 0;
  const auto add_all = [&](std::string_view key, Role role_for_best_score, double weight) {
    if (const std::optional<Json> list = recommend.find(key)) {
      for (const Json& input : list->items()) {
        add_example(input, strategy == kBestScore ? role_for_best_score : Role::kWeighted, weight);
      }
    }
  };
  add_all("positive", Role::kBestPositive, 1);
  if (examples_.empty() && strategy == kAverageVector) {
    recommend.refuse("must have a positive example, for the strategy average_vector");
  }
  add_all("negative", Role::kBestNegative, -1);
  if (examples_.empty()) {
    recommend.refuse("must have a positive or a negative example");
  }
  if (strategy == kAverageVector) {
    stage_.query = Nearest{average_vector(examples_, *stage_.vector)};
  } else {
    stage_.query = std::move(examples_);
  }
}

void VectorQueryReader::read_discover(const std::optional<Json>& target,
                                      const std::optional<Json>& context) {
  if (context) {
    for (const Json& pair : context->is_list() ? context->items() : std::vector{*context}) {
      pair.allow_only({"positive", "negative"});
      add_example(pair.at("positive"), Role::kPairPositive);
      add_example(pair.at("negative"), target ? Role::kRankedNegative : Role::kLossNegative);
    }
  }
  if (target) {
    add_example(*target, Role::kTarget);
  }
  stage_.query = std::move(examples_);
}

// Each pair of items adds a multiple of the difference between their similarities. That is linear,
// so all of an item's pairs make one weight.
void VectorQueryReader::read_feedback(const Json& json) {
  json.allow_only({"target", "feedback", "strategy"});
  json.at("strategy").allow_only({"naive"});
  const Json naive = json.at("strategy").at("naive");
  naive.allow_only({"a", "b", "c"});
  const double exponent = naive.at("b").number();
  const double factor = naive.at("c").number();
  if (exponent < 0) {
    naive.at("b").refuse("must be 0 or more");
  }
  std::vector<double> scores;
  for (const Json& item : json.at("feedback").items()) {
    item.allow_only({"example", "score"});
    add_example(item.at("example"), Role::kWeighted, 0);
    scores.push_back(item.at("score").number());
  }
  for (std::size_t better = 0; better < scores.size(); ++better) {
    for (std::size_t worse = 0; worse < scores.size(); ++worse) {
      if (scores[better] > scores[worse]) {
        const double weight = factor * std::pow(scores[better] - scores[worse], exponent);
        examples_[better].weight += weight;
        examples_[worse].weight -= weight;
      }
    }
  }
  add_example(json.at("target"), Role::kWeighted, naive.at("a").number());
  stage_.query = std::move(examples_);
}

void VectorQueryReader::add_example(const Json& input, Role role, double weight) {
  if (examples_.size() == kMaxExamples) {
    refuse("a query has more than ", kMaxExamples, " examples");
  }
  examples_.push_back({vector_of(input), role, weight});
}

StoredVector VectorQueryReader::vector_of(const Json& input) {
  return input.is_number() || input.is_text() ? look_up(input) : read_vector(input, *stage_.vector);
}

StoredVector VectorQueryReader::look_up(const Json& id) {
  if (!searched_.snapshot) {
    throw WouldBlock();
  }
  const VectorSchema& wanted = *stage_.vector;
  std::string_view name = wanted.name;
  if (lookup_from_) {
    lookup_from_->allow_only({"collection", "vector"});
    name = lookup_from_->find("vector") ? lookup_from_->at("vector").text() : name;
    if (!other_) {
      other_served_ = searched_.catalog.open(lookup_from_->at("collection").text());
      other_.emplace(SearchedCollection::at_latest_commit(searched_.catalog, *other_served_));
    }
  }
  const bool is_own = !other_ || &other_->served == &searched_.served;
  const SearchedCollection& source = is_own ? searched_ : *other_;
  const VectorSchema& stored = source.schema->vector(name);
  if (stored.kind != wanted.kind || stored.dim != wanted.dim ||
      (stored.metric == Metric::kHamming) != (wanted.metric == Metric::kHamming)) {
    refuse("lookup_from names the vector \"", name, "\", which differs from \"", wanted.name,
           "\" in its kind or its size");
  }

  const collection::State& state = collection::state_of(*source.snapshot);
  std::string record = source.schema->record_id(id);
  const std::uint32_t row = state.records.find(record);
  if (row == collection::kNoRow) {
    throw HttpError(Status::kNotFound, "Not found: No point with id ", id.dump());
  }
  std::optional<StoredVector> vector = std::move(state.fields.at(stored.field).read({&row, 1})[0]);
  if (!vector) {
    throw HttpError(Status::kNotFound, "Not found: The point ", id.dump(), " has no vector \"",
                    name, '"');
  }
  if (is_own) {
    named_records_.push_back(std::move(record));
  }
  return as_query(*std::move(vector), stored);
}

}  // namespace nearfield::server::qdrant
