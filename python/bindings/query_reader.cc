#include "query_reader.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "arguments.h"
#include "base/errors.h"
#include "imports.h"
#include "json.h"
#include "ndarray.h"

namespace nearfield::python {
namespace {

bool is_list(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

/// The first entry of a list that has any, and else the value itself.
nb::object first_entry(nb::handle value) {
  return is_list(value) && nb::len(value) > 0 ? nb::object(value[0]) : nb::borrow(value);
}

bool is_query_object(nb::handle value) {
  return !is_plain_ndarray(value) &&
         (nb::isinstance(value, imports().query) || nb::isinstance(value, imports().fusion));
}

bool is_sparse_vector(nb::handle value) { return is_mapping(value) || nb::hasattr(value, "tocsr"); }

std::optional<std::string> to_field_name(nb::handle field) {
  return field.is_none() ? std::nullopt : std::optional(to_text(field, "field"));
}

Fusion::Method to_fusion_method(nb::handle method) {
  const std::string name = PyUnicode_Check(method.ptr()) ? to_text(method, "method") : "";
  if (name != "rrf" && name != "dbsf") {
    refuse_argument("a fusion's method", method, R"("rrf" or "dbsf")");
  }
  return name == "rrf" ? Fusion::Method::kRrf : Fusion::Method::kDbsf;
}

std::vector<double> to_weights(nb::handle weights) {
  std::vector<double> numbers;
  if (weights.is_none()) {
    return numbers;
  }
  const nb::object elements = imports().metadata.attr("elements")(weights);
  for (const nb::handle weight : elements.is_none() ? nb::tuple() : nb::tuple(elements)) {
    numbers.push_back(to_number(weight, "a fusion's weight"));
  }
  if (numbers.empty()) {
    refuse_argument("weights", weights, "a list with a number for each query");
  }
  return numbers;
}

Query fusion_of(Query one, Query other) {
  Fusion both{.queries = {}, .constant = kHybridConstant};
  both.queries.push_back(std::move(one));
  both.queries.push_back(std::move(other));
  return {.target = std::move(both)};
}

}  // namespace

Query QueryReader::read(nb::handle queries, nb::handle text, nb::handle field, nb::handle among) {
  Query query;
  if (!is_query_object(queries)) {
    query = of_target(queries, text, field);
  } else if (!text.is_none()) {
    query = inner(queries, "queries", 2);
    query = fusion_of(std::move(query), of_text(text, to_field_name(field)));
  } else if (field.is_none()) {
    query = inner(queries, "queries", 1);
  } else {
    refuse("field cannot go with a Query or a Fusion; set it in each Query");
  }
  add_among(query, among, 1);
  return query;
}

// Past a limit, it stops reading and leaves the refusal to the library.
Query QueryReader::inner(nb::handle query, const char* name, std::size_t depth) {
  if (!is_query_object(query)) {
    refuse_argument(name, query, "a Query or a Fusion");
  }
  if (++queries_read_ > kMaxQueries || depth > kMaxQueryDepth) {
    return {};
  }
  Query read =
      nb::isinstance(query, imports().query) ? of_query(query, depth) : of_fusion(query, depth);
  if (const nb::object k = query.attr("k"); !k.is_none()) {
    read.k = to_count(k, "a query's k");
  }
  read.where = filters(query.attr("where"));
  read.threshold = to_threshold(query.attr("threshold"));
  return read;
}

std::vector<Query> QueryReader::all_inner(nb::handle queries, const char* name, std::size_t depth) {
  if (!nb::isinstance<nb::iterable>(queries)) {
    refuse_argument(name, queries, "a list, of which each entry is a Query or a Fusion");
  }
  const std::string entry = concat("an entry of ", name);
  std::vector<Query> all;
  for (const nb::handle query : queries) {
    all.push_back(inner(query, entry.c_str(), depth));
    if (queries_read_ > kMaxQueries) {
      break;
    }
  }
  return all;
}

Query QueryReader::of_query(nb::handle given, std::size_t depth) {
  Query query = of_target(given.attr("vectors"), given.attr("text"), given.attr("field"));
  auto* hybrid = std::get_if<Fusion>(&query.target);
  Query& searched = hybrid != nullptr ? hybrid->queries.front() : query;
  searched.ef = to_ef(given.attr("ef"));
  searched.recall = to_recall(given.attr("recall"));
  searched.exact = to_flag(given.attr("exact"), "exact");
  add_among(query, given.attr("among"), depth);
  return query;
}

Query QueryReader::of_fusion(nb::handle given, std::size_t depth) {
  return {.target =
              Fusion{.queries = all_inner(given.attr("queries"), "a fusion's queries", depth + 1),
                     .method = to_fusion_method(given.attr("method")),
                     .weights = to_weights(given.attr("weights")),
                     .constant = to_number(given.attr("constant"), "a fusion's constant")}};
}

void QueryReader::add_among(Query& query, nb::handle among, std::size_t depth) {
  if (among.is_none()) {
    return;
  }
  if (!query.among.empty()) {
    refuse("among is given both to the search and to its Query; give it to one of them");
  }
  if (is_list(among)) {
    query.among = all_inner(among, "among", depth + 1);
  } else {
    query.among.push_back(inner(among, "among", depth + 1));
  }
  if (query.among.empty()) {
    refuse("among is empty, but it needs a query to choose the candidates");
  }
}

Query QueryReader::of_target(nb::handle vectors, nb::handle text, nb::handle field) {
  const FieldName name = to_field_name(field);
  if (vectors.is_none() && text.is_none()) {
    refuse("a search needs vectors, text or both");
  }
  if (vectors.is_none() || text.is_none()) {
    return text.is_none() ? of_vectors(vectors, name) : of_text_alone(text, name);
  }
  const std::optional<Field> named = name ? named_field(*name) : std::nullopt;
  const bool names_text = named && std::holds_alternative<Text>(*named);
  Query by_vectors = of_vectors(vectors, names_text ? std::nullopt : name);
  return fusion_of(std::move(by_vectors), of_text(text, names_text ? name : std::nullopt));
}

Query QueryReader::of_vectors(nb::handle vectors, const FieldName& field) {
  const std::optional<Field> kind = field ? named_field(*field) : default_kind(vectors);
  if (!kind) {
    return {.field = field};  // The library refuses it, and names the fields that there are.
  }
  const nb::object first = first_entry(vectors);
  if (PyUnicode_Check(first.ptr()) || std::holds_alternative<Text>(*kind)) {
    refuse("a Text field is searched with text=\"...\", and any other with vectors");
  }
  if (is_query_object(first)) {
    refuse(
        "a Query or a Fusion was given in place of vectors; to merge several, use a Fusion, "
        "and for a batch, give one Query all its vectors or texts");
  }
  auto [values, is_single] = values_.values(vectors, *kind, "queries");
  auto* dense = std::get_if<MatrixView>(&values);
  if (dense != nullptr && is_single) {
    dense->rows = 1;  // Unlike in a write, [] is one vector, which has the wrong dimension.
  }
  is_single_ = is_single_ && is_single;
  Query query{.field = field};
  std::visit([&](const auto& batch) { query.target = batch; }, values);
  const auto* sparse = std::get_if<SparseView>(&values);
  batch_size_ = dense != nullptr    ? dense->rows
                : sparse != nullptr ? sparse->size()
                                    : std::get<MultiView>(values).size();
  return query;
}

Query QueryReader::of_text(nb::handle text, const FieldName& field) {
  Strings texts = to_texts(text, "text");
  is_single_ = is_single_ && PyUnicode_Check(text.ptr());
  batch_size_ = texts.size();
  return {.target = std::move(texts), .field = field};
}

/// With a model, it searches the field "" too, or only that if `field` names it.
Query QueryReader::of_text_alone(nb::handle text, const FieldName& field) {
  Query by_words = of_text(text, field);
  if (field && !field->empty()) {
    return by_words;
  }
  const nb::handle vectors =
      embedded_.emplace_back(fields_.embed(std::get<Strings>(by_words.target)));
  if (vectors.is_none()) {
    return by_words;
  }
  const bool was_single = is_single_;  // The model gives a matrix even for one text.
  Query by_meaning = of_vectors(vectors, "");
  is_single_ = was_single;
  const auto is_text = [](const auto& named) { return std::holds_alternative<Text>(named.second); };
  if (field || std::ranges::none_of(fields_.get(/*latest=*/false), is_text)) {
    return by_meaning;
  }
  return fusion_of(std::move(by_meaning), std::move(by_words));
}

std::optional<Field> QueryReader::named_field(const std::string& name) const {
  for (const bool latest : {false, true}) {
    const Fields fields = fields_.get(latest);
    if (const auto found = fields.find(name); found != fields.end()) {
      return found->second;
    }
    if (name.empty()) {
      return Dense{};
    }
  }
  return std::nullopt;
}

/// The kind of field that vectors are for, if the search names none.
Field QueryReader::default_kind(nb::handle vectors) const {
  const bool is_array = is_plain_ndarray(vectors);
  if (is_array && fields_.has_unnamed) {
    return Dense{};
  }
  if (!is_array && is_sparse_vector(first_entry(vectors))) {
    return Sparse{};
  }
  Field kind = Dense{};
  for (const auto& [name, field] : fields_.get(/*latest=*/false)) {
    if (std::holds_alternative<Dense>(field)) {
      return name.empty() ? field : Dense{};
    }
    if (std::holds_alternative<Multi>(field)) {
      kind = field;
    }
  }
  return kind;
}

nb::tuple QueryReader::one_for_each(nb::handle list, const char* name) const {
  nb::tuple entries(list);
  if (batch_size_ && entries.size() != *batch_size_) {
    refuse(name, " has ", entries.size(), " entries, but there are ", *batch_size_, " queries");
  }
  return entries;
}

Strings QueryReader::filters(nb::handle where) const {
  if (where.is_none()) {
    return {};
  }
  return is_list(where) ? to_filters(one_for_each(where, "where"), "where")
                        : Strings{to_filter(where, "where")};
}

std::vector<Strings> QueryReader::excluded(nb::handle exclude) const {
  if (exclude.is_none()) {
    return {};
  }
  if (is_list(exclude) && nb::len(exclude) > 0 && !to_id(exclude[0])) {
    std::vector<Strings> lists;
    for (const nb::handle ids : one_for_each(exclude, "exclude")) {
      lists.push_back(ids.is_none() ? Strings() : to_ids(ids, "exclude"));
    }
    return lists;
  }
  return {to_ids(exclude, "exclude")};
}

}  // namespace nearfield::python
