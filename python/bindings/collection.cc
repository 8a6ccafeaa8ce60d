// Opening a collection, and changing it.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <filesystem>
#include <optional>

#include "arguments.h"
#include "call.h"
#include "json.h"
#include "module.h"
#include "nearfield/error.h"
#include "queries.h"

namespace nearfield::python {
namespace {

using Self = Owned<Collection>;

template <class Convert>
auto unless_none(nb::handle value, const char* name, const Convert& convert) {
  return value.is_none() ? std::nullopt : std::optional(convert(value, name));
}

CallOptions call_options(Call& call, nb::handle progress, nb::handle timeout) {
  return {.progress = call.progress(progress),
          .timeout = to_timeout(timeout),
          .interrupt = check_signals};
}

void construct(Self* self, nb::handle path, nb::handle dim, nb::handle metric, nb::handle storage,
               nb::handle index, nb::handle device, nb::handle read_only, nb::handle progress,
               nb::handle timeout) {
  Call call(Py_None);
  const CollectionOptions options{
      .dim = dim.is_none() ? std::nullopt : std::optional(to_count(dim, "dim")),
      .metric = unless_none(metric, "metric", to_enum<Metric>),
      .storage = storage.is_none() ? std::nullopt : std::optional(to_storage(storage)),
      .index = index.is_none() ? std::nullopt : std::optional(to_index(index)),
      .device = to_device(device),
      .read_only = to_flag(read_only, "read_only"),
      .progress = call.progress(progress),
      .timeout = to_timeout(timeout),
      .interrupt = check_signals,
      .quantized = to_quantized(storage)};
  const auto file = path.is_none() ? std::nullopt : std::optional(to_path(path));
  new (self)
      Self(without_gil([&] { return file ? Collection(*file, options) : Collection(options); }));
}

/// The arguments of add and upsert.
struct Batch {
  Batch(const Self& self, nb::handle given_ids, nb::handle given_vectors, nb::handle given_metadata)
      : ids(to_ordered_ids(given_ids)), metadata(to_metadata(given_metadata, ids.size())) {
    const Input input = call.queries(given_vectors, self->dim().value_or(0), "vectors");
    // [] is no vectors, not one without elements.
    vectors = input.shape.empty() && input.view.cols == 0 ? MatrixView{} : input.view;
  }

  Call call{Py_None};
  Strings ids;
  Strings metadata;
  MatrixView vectors;
};

void add(Self& self, nb::handle ids, nb::handle vectors, nb::handle metadata, nb::handle progress,
         nb::handle timeout) {
  Batch batch(self, ids, vectors, metadata);
  const CallOptions options = call_options(batch.call, progress, timeout);
  without_gil([&] { self->add(batch.ids, batch.vectors, batch.metadata, options); });
}

void upsert(Self& self, nb::handle ids, nb::handle vectors, nb::handle metadata,
            nb::handle replace_where, nb::handle progress, nb::handle timeout) {
  Batch batch(self, ids, vectors, metadata);
  const UpsertOptions options{
      .replace_where = unless_none(replace_where, "replace_where", to_filter),
      .call = call_options(batch.call, progress, timeout)};
  without_gil([&] { self->upsert(batch.ids, batch.vectors, batch.metadata, options); });
}

void update(Self& self, nb::handle ids, nb::handle metadata, nb::handle remove_keys,
            nb::handle progress, nb::handle timeout) {
  Call call(Py_None);
  const bool is_for_all = metadata.is_none() || is_mapping(metadata);
  const Strings wanted = is_for_all ? to_ids(ids, "ids") : to_ordered_ids(ids);
  Strings changes = to_metadata(metadata, is_for_all ? 1 : wanted.size());
  if (is_for_all && !changes.empty()) {
    changes = Strings(wanted.size(), changes.front());
  }
  const UpdateOptions options{.remove_keys = to_ids(remove_keys, "remove_keys"),
                              .call = call_options(call, progress, timeout)};
  without_gil([&] { self->update(wanted, changes, options); });
}

std::size_t remove(Self& self, nb::handle ids, nb::handle where, nb::handle progress,
                   nb::handle timeout) {
  Call call(Py_None);
  const RemoveOptions options{.ids = unless_none(ids, "ids", to_ids),
                              .where = unless_none(where, "where", to_filter),
                              .call = call_options(call, progress, timeout)};
  return without_gil([&] { return self->remove(options); });
}

void set_index(Self& self, nb::handle index, nb::handle progress, nb::handle timeout) {
  Call call(Py_None);
  const IndexChoice choice = to_index(index);
  const CallOptions options = call_options(call, progress, timeout);
  without_gil([&] { self->set_index(choice, options); });
}

void backup(const Self& self, nb::handle path, nb::handle progress, nb::handle timeout) {
  Call call(Py_None);
  const std::filesystem::path file = to_path(path);
  const CallOptions options = call_options(call, progress, timeout);
  without_gil([&] { self->backup(file, options); });
}

std::size_t check(nb::handle path, nb::handle progress, nb::handle timeout) {
  Call call(Py_None);
  const std::filesystem::path file = to_path(path);
  const CallOptions options = call_options(call, progress, timeout);
  return without_gil([&] { return Collection::check(file, options); });
}

/// For a method whose only argument is its CallOptions.
template <auto kMethod>
auto long_call(Self& self, nb::handle progress, nb::handle timeout) {
  Call call(Py_None);
  const CallOptions options = call_options(call, progress, timeout);
  return without_gil([&] { return (*self.*kMethod)(options); });
}

void close(Self& self) {
  // While the interpreter exits, a daemon thread may have been stopped for good in the middle of a
  // write.
  if (Py_IsInitialized() != 0) {
    without_gil([&] { self->close(); });
  }
}

nb::str print(nb::handle self) {
  try {
    const nb::object info = nb::cast(nb::cast<const Self&>(self)->info());
    return nb::str(
               "Collection(path={0.path!r}, records={0.records}, dim={0.dim}, metric={0.metric!r}, "
               "storage={0.storage!r}, index={0.index!r}, device={0.device!r})")
        .format(info);
  } catch (const Error&) {
    return nb::str("<closed Collection>");
  }
}

}  // namespace

void bind_collection(nb::module_& module) {
  CollectionClass type(module, "Collection",
                       "Records with ids, vectors and metadata, in memory or in one file.");
  type.def("__init__", construct, option("path"), nb::kw_only(), option("dim"), option("metric"),
           option("storage"), option("index"), parameter("device") = "auto",
           parameter("read_only") = false, option("progress"), option("timeout"),
           "Open or make a collection. Settings that are left out come from the file.")
      .def_static("check", check, parameter("path"), nb::kw_only(), option("progress"),
                  option("timeout"), "Verify all of a file. Return the count of its records.")
      .def("add", add, parameter("ids"), parameter("vectors"), option("metadata"), nb::kw_only(),
           option("progress"), option("timeout"), "Add records whose ids are all new.")
      .def("upsert", upsert, parameter("ids"), parameter("vectors"), option("metadata"),
           nb::kw_only(), option("replace_where"), option("progress"), option("timeout"),
           "Add or replace records, and delete the others that match replace_where.")
      .def("update", update, parameter("ids"), option("metadata"), nb::kw_only(),
           parameter("remove_keys") = nb::tuple(), option("progress"), option("timeout"),
           "Merge keys into the metadata of existing records.")
      .def("delete", remove, option("ids"), nb::kw_only(), option("where"), option("progress"),
           option("timeout"), "Delete by ids, by a filter, or what is in both. Return how many.")
      .def("set_index", set_index, parameter("index"), nb::kw_only(), option("progress"),
           option("timeout"), "Change the index.")
      .def("refresh", long_call<&Collection::refresh>, nb::kw_only(), option("progress"),
           option("timeout"), "Catch up with the file's writer. Return whether anything changed.")
      .def("compact", long_call<&Collection::compact>, nb::kw_only(), option("progress"),
           option("timeout"), "Free the space of deleted records, and build the graph anew.")
      .def("backup", backup, parameter("path"), nb::kw_only(), option("progress"),
           option("timeout"), "Write the collection as it is now to another file.")
      .def(
          "clear", [](Self& self) { without_gil([&] { self->clear(); }); }, "Delete every record.")
      .def(
          "info", [](const Self& self) { return without_gil([&] { return self->info(); }); },
          "Return the settings, the counts and the sizes.")
      .def("close", close, "Let go of the file.")
      .def("__enter__", [](nb::handle self) { return nb::borrow(self); })
      .def("__exit__", [](Self& self, const nb::args& /*args*/) { close(self); })
      .def("__repr__", print);
  bind_queries(module, type);
  module.def("_ids_as_text", to_ordered_ids, parameter("ids"));
}

}  // namespace nearfield::python
