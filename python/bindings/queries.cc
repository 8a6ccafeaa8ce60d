#include "queries.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <utility>

#include "arguments.h"
#include "base/errors.h"
#include "call.h"
#include "hits.h"
#include "imports.h"
#include "json.h"
#include "module.h"
#include "results.h"
#include "values.h"

namespace nearfield::python {
namespace {

nb::object record_to_python(const std::optional<Record>& record) {
  if (!record) {
    return nb::none();
  }
  if (record->vectors.empty()) {
    return imports().make_record(record->id, vector_to_python(record->vector), record->metadata);
  }
  nb::dict others;
  for (const auto& [name, vector] : record->vectors) {
    others[nb::cast(name)] = stored_to_python(vector);
  }
  const nb::object vector = others.attr("pop")("", vector_to_python(record->vector));
  return imports().make_record(record->id, vector, record->metadata, others);
}

bool is_list(nb::handle value) { return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()); }

/// Checks that a list has one entry for each query.
nb::tuple entries_of(nb::handle list, std::size_t queries, const char* name) {
  nb::tuple entries(list);
  if (entries.size() != queries) {
    refuse(name, " has ", entries.size(), " entries, but there are ", queries, " queries");
  }
  return entries;
}

Strings to_where(nb::handle where, std::size_t queries) {
  if (where.is_none()) {
    return {};
  }
  return is_list(where) ? to_filters(entries_of(where, queries, "where"), "where")
                        : Strings{to_filter(where, "where")};
}

/// A flat list of ids applies to all queries. A list of lists has one entry for each query.
std::vector<Strings> to_exclude(nb::handle exclude, std::size_t queries) {
  if (exclude.is_none()) {
    return {};
  }
  if (is_list(exclude) && nb::len(exclude) > 0 && !to_id(exclude[0])) {
    std::vector<Strings> lists;
    for (const nb::handle ids : entries_of(exclude, queries, "exclude")) {
      lists.push_back(ids.is_none() ? Strings() : to_ids(ids, "exclude"));
    }
    return lists;
  }
  return {to_ids(exclude, "exclude")};
}

bool is_arrow(nb::handle output) {
  return PyUnicode_Check(output.ptr()) && to_text(output, "output") == "arrow";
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

using Keys = hint::Argument<"collections.abc.Iterable[str]">;

/// Returns a table, or else Hits for one query and a list of Hits for a batch.
hint::Any search_records(const OwnedCollection& self, nb::handle queries, hint::Int k,
                         Filters where, hint::Exclude exclude, hint::Float threshold, hint::Int ef,
                         hint::Float recall, hint::Bool exact, hint::Str method,
                         hint::Bool with_vectors, Keys keys, hint::Str output,
                         hint::Seconds timeout) {
  if (!output.is_none() && !is_arrow(output)) {
    refuse_argument("output", output,
                    R"("arrow", or None for hits; a snapshot's search gives arrays)");
  }
  Call call(Py_None);
  const Input input = call.queries(queries, expected_dim(self));
  const std::size_t count = to_count(k, "k");
  QueryOptions options =
      query_options(input.view.rows, where, exclude, threshold, ef, recall, exact, method, timeout);
  options.with_vectors = to_flag(with_vectors, "with_vectors");
  options.keys = to_keys(keys);
  if (!output.is_none()) {
    return to_arrow(without_gil([&] { return self->search_table(input.view, count, options); }));
  }
  options.metadata_as_json = true;
  HitTable table;
  const std::vector<HitPage::Reference> pages = without_gil([&] {
    table = self->search_table(input.view, count, options);
    return HitPage::copy(table);
  });
  nb::list batch = to_hits(table, pages);
  return input.shape.empty() ? nb::object(batch[0]) : nb::object(std::move(batch));
}

hint::Result<"list[nearfield.Record | None]"> get(const OwnedCollection& self, hint::Ids ids,
                                                  hint::Bool with_vectors) {
  const Strings wanted = to_ids(ids, "ids");
  const GetOptions options{.with_vectors = to_flag(with_vectors, "with_vectors")};
  nb::list records;
  for (const std::optional<Record>& record :
       without_gil([&] { return self->get(wanted, options); })) {
    records.append(record_to_python(record));
  }
  return records;
}

/// Holds the GIL throughout, so that threads can safely share an iterator.
hint::Result<"nearfield.Record"> next_record(Owned<RecordCursor>& self) {
  const std::optional<Record> record = self->next();
  if (!record) {
    throw nb::stop_iteration();
  }
  return record_to_python(record);
}

/// Returns Neighbors, or a table.
hint::Any search_snapshot(const Owned<Snapshot>& self, nb::handle queries, hint::Int k,
                          Filters where, hint::Exclude exclude, hint::Float threshold, hint::Int ef,
                          hint::Float recall, hint::Bool exact, hint::Str method, Keys keys,
                          hint::Str output, nb::handle stream, hint::Seconds timeout) {
  Call call(stream);
  Input input = call.queries(queries, 0);
  const std::size_t count = to_count(k, "k");
  QueryOptions options =
      query_options(input.view.rows, where, exclude, threshold, ef, recall, exact, method, timeout);
  options.keys = to_keys(keys);
  options.stream = call.stream();
  if (is_arrow(output)) {
    return to_arrow(without_gil([&] { return self->search_table(input.view, count, options); }));
  }
  options.output = to_output(output);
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
           parameter("exact") = false, option("method"), option("keys"), option("output"),
           option("stream"), option("timeout"),
           "Search the records, and return arrays as Corpus.search does.\n\n"
           "With output=\"arrow\", return a table as Collection.search does.")
      .def("ids", ids_of, parameter("rows"),
           "Return the ids of row numbers, as nested lists of the same shape.")
      .def("__len__", [](const Owned<Snapshot>& self) { return self->size(); });
  collection
      .def("search", search_records, parameter("queries"), parameter("k") = 10, nb::kw_only(),
           option("where"), option("exclude"), option("threshold"), option("ef"), option("recall"),
           parameter("exact") = false, option("method"), parameter("with_vectors") = false,
           option("keys"), option("output"), option("timeout"),
           "Find the k best records for one query, or for each of a batch.\n\n"
           "`keys` names the metadata to return. With output=\"arrow\", the result is a "
           "pyarrow.Table\n"
           "with a row for each hit: query, rank, id, score, and a column for each of `keys`.")
      .def("get", get, parameter("ids"), nb::kw_only(), parameter("with_vectors") = true,
           "Return a Record for each id, or None for an id that does not exist.")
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
