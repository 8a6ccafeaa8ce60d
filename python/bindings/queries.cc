#include "queries.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <utility>

#include "arguments.h"
#include "base/errors.h"
#include "call.h"
#include "imports.h"
#include "json.h"
#include "module.h"
#include "ndarray.h"
#include "results.h"

namespace nearfield::python {
namespace {

/// None for a vector that was not asked for.
nb::object vector_to_python(std::vector<float> vector) {
  if (vector.empty()) {
    return nb::none();
  }
  const auto values = std::make_shared<std::vector<float>>(std::move(vector));
  MatrixView view = MatrixView::of(*values);
  view.owner = values;
  return to_numpy(reshaped(view, {values->size()}));
}

nb::object record_to_python(std::optional<Record> record) {
  if (!record) {
    return nb::none();
  }
  return imports().make_record(record->id, vector_to_python(std::move(record->vector)),
                               record->metadata);
}

nb::object hits_to_python(Hits& hits) {
  nb::list ids;
  nb::list scores;
  nb::list vectors;
  std::string metadata;
  for (Hit& hit : hits) {
    ids.append(hit.id);
    scores.append(hit.score);
    vectors.append(vector_to_python(std::move(hit.vector)));
    metadata += metadata.empty() ? '[' : ',';
    metadata += hit.metadata;
  }
  metadata += hits.empty() ? "[]" : "]";
  return imports().make_hits(ids, scores, metadata, vectors, std::move(hits.plan));
}

bool is_list(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

/// Converts one entry for each query.
template <class Convert>
auto each_of(nb::handle list, std::size_t queries, const char* name, const Convert& convert) {
  const nb::tuple entries(list);
  if (entries.size() != queries) {
    refuse(name, " has ", entries.size(), " entries, but there are ", queries, " queries");
  }
  std::vector<decltype(convert(list, name))> converted;
  for (const nb::handle entry : entries) {
    converted.push_back(convert(entry, name));
  }
  return converted;
}

Strings to_where(nb::handle where, std::size_t queries) {
  if (where.is_none()) {
    return {};
  }
  return is_list(where) ? each_of(where, queries, "where", to_filter)
                        : Strings{to_filter(where, "where")};
}

/// A flat list of ids applies to all queries. A list of lists has one entry for each query.
std::vector<Strings> to_exclude(nb::handle exclude, std::size_t queries) {
  if (exclude.is_none()) {
    return {};
  }
  if (is_list(exclude) && nb::len(exclude) > 0 && !to_id(exclude[0])) {
    return each_of(exclude, queries, "exclude", [](nb::handle ids, const char* name) {
      return ids.is_none() ? Strings() : to_ids(ids, name);
    });
  }
  return {to_ids(exclude, "exclude")};
}

QueryOptions query_options(std::size_t queries, nb::handle where, nb::handle exclude,
                           nb::handle threshold, nb::handle ef, nb::handle recall, nb::handle exact,
                           nb::handle method, nb::handle timeout) {
  return {.where = to_where(where, queries),
          .exclude = to_exclude(exclude, queries),
          .threshold = to_threshold(threshold),
          .ef = to_ef(ef),
          .recall = to_recall(recall),
          .exact = to_flag(exact, "exact"),
          .method = to_method(method),
          .timeout = to_timeout(timeout),
          .interrupt = check_signals};
}

/// One filter for all queries, or one for each.
using Filters = hint::Argument<
    "collections.abc.Mapping[str, object] | "
    "collections.abc.Sequence[collections.abc.Mapping[str, object] | None]">;

/// Returns Hits for one query, and a list of Hits for a batch.
hint::Any search_records(const OwnedCollection& self, nb::handle queries, hint::Int k,
                         Filters where, hint::Exclude exclude, hint::Float threshold, hint::Int ef,
                         hint::Float recall, hint::Bool exact, hint::Str method,
                         hint::Bool with_vectors, hint::Seconds timeout) {
  Call call(Py_None);
  const Input input = call.queries(queries, expected_dim(self));
  const std::size_t count = to_count(k, "k");
  QueryOptions options =
      query_options(input.view.rows, where, exclude, threshold, ef, recall, exact, method, timeout);
  options.with_vectors = to_flag(with_vectors, "with_vectors");
  std::vector<Hits> found = without_gil([&] { return self->search(input.view, count, options); });
  if (input.shape.empty()) {
    return hits_to_python(found.front());
  }
  nb::list lists;
  for (Hits& hits : found) {
    lists.append(hits_to_python(hits));
  }
  return lists;
}

hint::Result<"list[nearfield.Record | None]"> get(const OwnedCollection& self, hint::Ids ids,
                                                  hint::Bool with_vectors) {
  const Strings wanted = to_ids(ids, "ids");
  const GetOptions options{.with_vectors = to_flag(with_vectors, "with_vectors")};
  nb::list records;
  for (std::optional<Record>& record : without_gil([&] { return self->get(wanted, options); })) {
    records.append(record_to_python(std::move(record)));
  }
  return records;
}

Owned<RecordCursor> records(const OwnedCollection& self, hint::Filter where,
                            hint::Bool with_vectors) {
  const RecordsOptions options{.where = to_filter(where, "where"),
                               .with_vectors = to_flag(with_vectors, "with_vectors"),
                               .call = {.interrupt = check_signals}};
  return Owned(without_gil([&] { return self->records(options); }));
}

/// Holds the GIL throughout, so that threads can safely share an iterator.
hint::Result<"nearfield.Record"> next_record(Owned<RecordCursor>& self) {
  std::optional<Record> record = self->next();
  if (!record) {
    throw nb::stop_iteration();
  }
  return record_to_python(std::move(record));
}

hint::Neighbors search_snapshot(const Owned<Snapshot>& self, nb::handle queries, hint::Int k,
                                hint::Filter where, hint::Exclude exclude, hint::Float threshold,
                                hint::Int ef, hint::Float recall, hint::Bool exact,
                                hint::Str method, hint::Str output, nb::handle stream,
                                hint::Seconds timeout) {
  Call call(stream);
  Input input = call.queries(queries, 0);
  const std::size_t count = to_count(k, "k");
  QueryOptions options =
      query_options(input.view.rows, where, exclude, threshold, ef, recall, exact, method, timeout);
  options.output = to_output(output);
  options.stream = call.stream();
  return to_python(without_gil([&] { return self->search(input.view, count, options); }),
                   std::move(input.shape));
}

hint::Any ids_of(const Owned<Snapshot>& self, nb::handle rows) {
  Call call(Py_None);
  const Input input = call.row_numbers(rows);
  return imports().metadata.attr("nested")(without_gil([&] { return self->ids(input.view); }),
                                           to_tuple(input.shape));
}

}  // namespace

std::size_t expected_dim(const OwnedCollection& collection) {
  return collection->last_known_dim().value_or(0);
}

void bind_queries(nb::module_& module, CollectionClass& collection) {
  final_class<Owned<RecordCursor>>(module, "_Records",
                                   "An iterator over the records, as they were when it was made.")
      .def(
          "__iter__", [](nb::handle self) -> hint::Result<"_Records"> { return nb::borrow(self); })
      .def("__next__", next_record);
  final_class<Owned<Snapshot>>(
      module, "Snapshot",
      "A read-only view of a collection at one commit. Its searches return row numbers.")
      .def("search", search_snapshot, parameter("queries"), parameter("k") = 10, nb::kw_only(),
           option("where"), option("exclude"), option("threshold"), option("ef"), option("recall"),
           parameter("exact") = false, option("method"), option("output"), option("stream"),
           option("timeout"), "Search the records, and return arrays as Corpus.search does.")
      .def("ids", ids_of, parameter("rows"),
           "Return the ids of row numbers, as nested lists of the same shape.")
      .def("__len__", [](const Owned<Snapshot>& self) { return self->size(); });
  collection
      .def("search", search_records, parameter("queries"), parameter("k") = 10, nb::kw_only(),
           option("where"), option("exclude"), option("threshold"), option("ef"), option("recall"),
           parameter("exact") = false, option("method"), parameter("with_vectors") = false,
           option("timeout"), "Find the k best records for one query, or for each of a batch.")
      .def("get", get, parameter("ids"), nb::kw_only(), parameter("with_vectors") = true,
           "Return a Record for each id, or None for an id that does not exist.")
      .def("records", records, option("where"), nb::kw_only(), parameter("with_vectors") = true,
           "Iterate over the records that match, as they are now.")
      .def(
          "count",
          [](const OwnedCollection& self, hint::Filter where) {
            const std::string filter = to_filter(where, "where");
            return without_gil([&] { return self->count(filter, {.interrupt = check_signals}); });
          },
          option("where"), "Count the records that match.")
      .def(
          "snapshot",
          [](const OwnedCollection& self) {
            return Owned(without_gil([&] { return self->snapshot(); }));
          },
          "Return a read-only view of the collection as it is now, whose searches return arrays.")
      .def("__len__",
           [](const OwnedCollection& self) { return without_gil([&] { return self->size(); }); })
      .def(
          "__contains__",
          [](const OwnedCollection& self, nb::handle id) {
            const std::string text = to_id(id).value_or("");
            return without_gil([&] { return self->contains(text); });
          },
          parameter("id"));
}

}  // namespace nearfield::python
