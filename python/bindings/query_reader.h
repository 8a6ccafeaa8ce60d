// Converts what a collection's search looks for: vectors, text, a Query or a Fusion.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "call.h"
#include "nearfield/records.h"
#include "values.h"

namespace nearfield::python {

/// What a QueryReader needs to know of the collection.
struct SearchedFields {
  /// Whether the field "" has a dimension. Most searches need nothing else.
  bool has_unnamed = false;
  /// Returns the fields. With `latest`, it may take long to load other writers' commits.
  std::function<Fields(bool latest)> get{};
  /// Returns the model's vector for each text, or None if the collection has no model.
  std::function<nb::object(const Strings& texts)> embed{};
};

/// Reads the queries of one call, and keeps their vectors alive until it ends. Needs the GIL
/// throughout its life, and `call` must outlive it.
class QueryReader {
 public:
  QueryReader(Call& call, SearchedFields fields) : values_(call), fields_(std::move(fields)) {}

  /// Reads these arguments of a search.
  [[nodiscard]] Query read(nb::handle queries, nb::handle text, nb::handle field, nb::handle among);

  /// Whether all that it has read were single queries, and not batches.
  [[nodiscard]] bool is_single() const noexcept { return is_single_; }

  /// These take one entry for all queries, or a list with one for each. Call `read` first.
  [[nodiscard]] Strings filters(nb::handle where) const;
  [[nodiscard]] std::vector<Strings> excluded(nb::handle exclude) const;

 private:
  using FieldName = std::optional<std::string>;

  [[nodiscard]] Query inner(nb::handle query, const char* name, std::size_t depth);
  [[nodiscard]] std::vector<Query> all_inner(nb::handle queries, const char* name,
                                             std::size_t depth);
  [[nodiscard]] Query of_query(nb::handle given, std::size_t depth);
  [[nodiscard]] Query of_fusion(nb::handle given, std::size_t depth);
  [[nodiscard]] Query of_target(nb::handle vectors, nb::handle text, nb::handle field);
  [[nodiscard]] Query of_vectors(nb::handle vectors, const FieldName& field);
  [[nodiscard]] Query of_text(nb::handle text, const FieldName& field);
  [[nodiscard]] Query of_text_alone(nb::handle text, const FieldName& field);
  void add_among(Query& query, nb::handle among, std::size_t depth);

  [[nodiscard]] std::optional<Field> named_field(const std::string& name) const;
  [[nodiscard]] Field default_kind(nb::handle vectors) const;
  [[nodiscard]] nb::tuple one_for_each(nb::handle list, const char* name) const;

  ValueReader values_;
  SearchedFields fields_;
  std::vector<nb::object> embedded_;
  std::size_t queries_read_ = 0;
  std::optional<std::size_t> batch_size_;
  bool is_single_ = true;
};

}  // namespace nearfield::python
