#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "server/qdrant/query/reader.h"

namespace nearfield::server::qdrant {

/// Reads a query that is made of vectors, and looks up those that it gives as the ids of points.
class VectorQueryReader {
 public:
  /// `stage` has its vector and its limit. The searched collection's records that the query names
  /// are added to `named_records`.
  VectorQueryReader(const SearchedCollection& searched, std::optional<Json> lookup_from,
                    Stage& stage, Strings& named_records)
      : searched_(searched),
        lookup_from_(std::move(lookup_from)),
        stage_(stage),
        named_records_(named_records) {}

  /// Sets the stage's query. In the older dialects, `query` is the whole search.
  void read(const Json& query, Dialect dialect);

 private:
  void read_nearest(const Json& query);
  void read_recommend(const Json& recommend);
  void read_discover(const std::optional<Json>& target, const std::optional<Json>& context);
  void read_feedback(const Json& json);

  void add_example(const Json& input, Example::Role role, double weight = 1);
  [[nodiscard]] StoredVector vector_of(const Json& input);
  [[nodiscard]] StoredVector look_up(const Json& id);

  const SearchedCollection& searched_;
  std::optional<Json> lookup_from_;
  Stage& stage_;
  Strings& named_records_;
  /// The collection of `lookup_from_`, once it is needed.
  std::shared_ptr<Served> other_served_;
  std::optional<SearchedCollection> other_;
  Examples examples_;
};

}  // namespace nearfield::server::qdrant
