#include "queries.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <utility>

#include "arguments.h"
#include "hits.h"
#include "imports.h"
#include "json.h"
#include "module.h"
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

}  // namespace

void bind_queries(nb::module_& module, CollectionClass& collection) {
  final_class<Owned<RecordCursor>>(module, "_Records",
                                   "An iterator over the records, as they were when it was made.")
      .def(
          "__iter__", [](nb::handle self) -> hint::Result<"_Records"> { return nb::borrow(self); })
      .def("__next__", next_record);
  collection
      .def("get", get, parameter("ids"), nb::kw_only(), parameter("with_vectors") = true,
           "Return a Record for each id, or None for an id that does not exist.")
      .def(
          "count",
          [](const OwnedCollection& self, hint::Filter where) {
            const std::string filter = to_filter(where, "where");
            return without_gil([&] { return self->count(filter, {.interrupt = check_signals}); });
          },
          option("where"), "Count the records that match.")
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
