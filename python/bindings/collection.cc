// Opening a collection, and changing it.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <filesystem>
#include <optional>
#include <utility>

#include "arguments.h"
#include "base/errors.h"
#include "browsing.h"
#include "call.h"
#include "embedding.h"
#include "fields.h"
#include "json.h"
#include "module.h"
#include "nearfield/error.h"
#include "properties.h"
#include "queries.h"
#include "values.h"

namespace nearfield::python {
namespace {

using Embed = hint::Argument<"collections.abc.Callable[[list[str]], object]">;

CallOptions call_options(Call& call, nb::handle progress, nb::handle timeout) {
  return {.progress = call.progress(progress),
          .timeout = to_timeout(timeout),
          .interrupt = check_signals};
}

void open_collection(OwnedCollection* self, hint::Path path, hint::Int dim, hint::Str metric,
                     hint::Storage storage, hint::Index index, hint::Fields fields, hint::Str text,
                     hint::Str model, Embed embed, hint::Properties properties, hint::Device device,
                     hint::Bool read_only, hint::Bool follow, hint::Bool exclusive, hint::Bool mmap,
                     hint::Bool sketch, hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  CollectionOptions options{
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
  options.follow = to_flag(follow, "follow");
  options.exclusive = to_flag(exclusive, "exclusive");
  options.mmap = unless_none(mmap, "mmap", to_flag);
  options.sketch = unless_none(sketch, "sketch", to_flag);
  options.fields = to_fields(fields);
  options.properties = to_properties(properties);
  options.text = text.is_none() ? std::nullopt : std::optional(to_text(text, "text"));
  if (!model.is_none()) {
    options.model = Model{.name = to_text(model, "model")};
  }
  const auto file = path.is_none() ? std::nullopt : std::optional(to_path(path));
  nb::object embedder = make_embedder(embed, model);
  new (self) OwnedCollection(
      without_gil([&] { return file ? Collection(*file, options) : Collection(options); }),
      std::move(embedder), !embed.is_none());
}

/// The arguments of add and upsert.
struct Batch {
  Batch(const OwnedCollection& self, nb::handle given_ids, nb::handle given_vectors,
        nb::handle given_metadata, nb::handle progress, nb::handle timeout)
      : ids(to_ordered_ids(given_ids)),
        metadata(to_metadata(given_metadata, ids.size())),
        options(call_options(call, progress, timeout)),
        all_vectors(WriteEmbedding(self, progress, options).for_records(given_vectors, metadata)),
        vectors(reader.vectors(self, all_vectors, ids.size())) {}

  Call call{Py_None};
  ValueReader reader{call};
  Strings ids;
  Strings metadata;
  CallOptions options;
  nb::object all_vectors;  ///< The caller's and the model's.
  Vectors vectors;
};

void add(OwnedCollection& self, hint::Ids ids, nb::handle vectors, nb::handle metadata,
         hint::Progress progress, hint::Seconds timeout) {
  const Batch batch(self, ids, vectors, metadata, progress, timeout);
  without_gil([&] { self->add(batch.ids, batch.vectors, batch.metadata, batch.options); });
}

void upsert(OwnedCollection& self, hint::Ids ids, nb::handle vectors, nb::handle metadata,
            hint::Filter replace_where, hint::Progress progress, hint::Seconds timeout) {
  UpsertOptions options{.replace_where = unless_none(replace_where, "replace_where", to_filter)};
  const Batch batch(self, ids, vectors, metadata, progress, timeout);
  options.call = batch.options;
  without_gil([&] { self->upsert(batch.ids, batch.vectors, batch.metadata, options); });
}

Strings ids_where(const Collection& collection, const std::string& where, const CallOptions& call) {
  RecordCursor cursor = collection.records({.where = where, .with_vectors = false, .call = call});
  Strings ids;
  while (std::optional<Record> record = cursor.next()) {
    ids.push_back(std::move(record->id));
  }
  return ids;
}

std::size_t update_ids(OwnedCollection& self, Call& call, const Strings& ids,
                       const Strings& changes, nb::handle vectors, UpdateOptions options) {
  ValueReader reader(call);
  options.vectors = reader.vectors(self, vectors, ids.size());
  return without_gil([&] { return self->update(ids, changes, options); });
}

/// Updates the records that a filter alone chooses.
std::size_t update_where(OwnedCollection& self, Call& call, nb::handle metadata,
                         nb::handle progress, UpdateOptions options) {
  if (!options.where) {
    refuse("update needs ids or where; to update every record, pass where={}");
  }
  if (!metadata.is_none() && !is_mapping(metadata)) {
    refuse_argument("metadata", metadata, "one dict, since there are no ids");
  }
  const std::string changes = metadata.is_none() ? "{}" : to_metadata(metadata, 1).front();
  WriteEmbedding embedding(self, progress, options.call);
  if (embedding.changes_text({changes}, options.remove_keys)) {
    const Strings ids = without_gil([&] { return ids_where(*self, *options.where, options.call); });
    const Strings each(ids.size(), changes);
    const nb::object vectors = embedding.for_update(nb::none(), ids, each, options.remove_keys);
    if (!vectors.is_none()) {
      return update_ids(self, call, ids, each, vectors, options);
    }
  }
  const UpdateOptions others{.remove_keys = options.remove_keys, .call = options.call};
  return without_gil([&] { return self->update_where(*options.where, changes, others); });
}

std::size_t update(OwnedCollection& self, hint::Ids ids, nb::handle metadata, nb::handle vectors,
                   hint::Filter where, hint::Argument<"collections.abc.Iterable[str]"> remove_keys,
                   hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  UpdateOptions options{.remove_keys = to_ids(remove_keys, "remove_keys"),
                        .call = call_options(call, progress, timeout)};
  options.where = unless_none(where, "where", to_filter);
  if (ids.is_none()) {
    if (!vectors.is_none()) {
      refuse("an update of vectors needs ids, to say which record gets which");
    }
    return update_where(self, call, metadata, progress, std::move(options));
  }
  const bool is_for_all = metadata.is_none() || is_mapping(metadata);
  const Strings wanted = is_for_all && vectors.is_none() ? to_ids(ids, "ids") : to_ordered_ids(ids);
  Strings changes = to_metadata(metadata, is_for_all ? 1 : wanted.size());
  if (is_for_all && !changes.empty()) {
    changes = Strings(wanted.size(), changes.front());
  }
  WriteEmbedding embedding(self, progress, options.call);
  const nb::object all_vectors =
      embedding.changes_text(changes, options.remove_keys)
          ? embedding.for_update(vectors, wanted, changes, options.remove_keys)
          : nb::borrow(vectors);
  return update_ids(self, call, wanted, changes, all_vectors, std::move(options));
}

std::size_t remove_records(OwnedCollection& self, hint::Ids ids, hint::Filter where,
                           hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  const RemoveOptions options{.ids = unless_none(ids, "ids", to_ids),
                              .where = unless_none(where, "where", to_filter),
                              .call = call_options(call, progress, timeout)};
  return without_gil([&] { return self->remove(options); });
}

void set_index(OwnedCollection& self, hint::Index index, hint::Str field, hint::Progress progress,
               hint::Seconds timeout) {
  Call call(Py_None);
  const IndexChoice choice = to_index(index);
  const std::string name = to_text(field, "field");
  const CallOptions options = call_options(call, progress, timeout);
  without_gil([&] { self->set_index(name, choice, options); });
}

void add_field(OwnedCollection& self, hint::Str name, hint::Field spec, hint::Progress progress,
               hint::Seconds timeout) {
  Call call(Py_None);
  const std::string own_name = to_text(name, "name");
  const Field field = to_field(spec, "spec");
  const CallOptions options = call_options(call, progress, timeout);
  without_gil([&] { self->add_field(own_name, field, options); });
}

void drop_field(OwnedCollection& self, hint::Str name, hint::Seconds timeout) {
  const std::string own_name = to_text(name, "name");
  const CallOptions options{.timeout = to_timeout(timeout), .interrupt = check_signals};
  without_gil([&] { self->drop_field(own_name, options); });
}

void set_model(OwnedCollection& self, hint::Str name, hint::Str revision) {
  const Model model{to_text(name, "name"), to_text(revision, "revision")};
  without_gil([&] { self->set_model(model, {.interrupt = check_signals}); });
}

std::vector<bool> have_own_vectors(const OwnedCollection& self, hint::Ids ids) {
  const Strings wanted = to_ordered_ids(ids);
  std::vector<bool> answers;
  for (const std::optional<Record>& record : without_gil([&] { return self->get(wanted); })) {
    answers.push_back(record && !record->vector.empty() && !record->is_embedded);
  }
  return answers;
}

void backup(const OwnedCollection& self, hint::Path path, hint::Progress progress,
            hint::Seconds timeout) {
  Call call(Py_None);
  const std::filesystem::path file = to_path(path);
  const CallOptions options = call_options(call, progress, timeout);
  without_gil([&] { self->backup(file, options); });
}

std::size_t check_file(hint::Path path, hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  const std::filesystem::path file = to_path(path);
  const CallOptions options = call_options(call, progress, timeout);
  return without_gil([&] { return Collection::check(file, options); });
}

void restore(hint::Path backup, hint::Path path, hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  const std::filesystem::path source = to_path(backup);
  const std::filesystem::path target = to_path(path);
  const CallOptions options = call_options(call, progress, timeout);
  without_gil([&] { Collection::restore(source, target, options); });
}

std::size_t recover(hint::Path path, hint::Path copy, hint::Progress progress,
                    hint::Seconds timeout) {
  Call call(Py_None);
  const std::filesystem::path source = to_path(path);
  const std::filesystem::path target = to_path(copy);
  const CallOptions options = call_options(call, progress, timeout);
  return without_gil([&] { return Collection::recover(source, target, options); });
}

/// Binds a method whose only argument is its CallOptions.
template <auto kMethod>
auto long_call(OwnedCollection& self, hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  const CallOptions options = call_options(call, progress, timeout);
  return without_gil([&] { return (*self.*kMethod)(options); });
}

void close_collection(OwnedCollection& self) {
  // Closing waits for writes. While the interpreter exits it could wait forever, because a daemon
  // thread may have been stopped in the middle of one.
  if (Py_IsInitialized() != 0) {
    without_gil([&] { self->close(); });
    self.embedder.attr("unload")();
  }
}

nb::str print_collection(nb::handle self) {
  const auto& collection = nb::cast<const OwnedCollection&>(self);
  try {
    const nb::object info = nb::cast(without_gil([&] { return collection->info(); }));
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
  CollectionClass type = final_class<OwnedCollection>(
      module, "Collection", "Records with ids, vectors and metadata, in memory or in one file.",
      garbage_collection<OwnedCollection>());
  type.def("__init__", open_collection, option("path"), nb::kw_only(), option("dim"),
           option("metric"), option("storage"), option("index"), option("fields"), option("text"),
           option("model"), option("embed"), option("properties"), parameter("device") = "auto",
           parameter("read_only") = false, parameter("follow") = false,
           parameter("exclusive") = false, option("mmap"), option("sketch"), option("progress"),
           option("timeout"),
           "Open or create a collection. Settings that are left out come from the file.\n\n"
           "`fields` names further ways to search the records, and adds any that the file lacks.\n"
           "`text` is a key of the metadata, and short for the field \"text\" with its words.\n"
           "`model` names a sentence-transformers model that makes vectors from that text, and\n"
           "`embed` is a function from a list of texts to vectors that does so in its place.\n"
           "`properties` are those of a new collection; an existing file keeps its own.\n"
           "With `follow`, a read-only collection sees each commit without a refresh. With\n"
           "`exclusive`, no other writer can open the file. With `mmap`, vectors stay in the\n"
           "file's pages, which processes share.")
      .def_static("check", check_file, parameter("path"), nb::kw_only(), option("progress"),
                  option("timeout"), "Check a whole file for damage. Return its number of records.")
      .def_static("restore", restore, parameter("backup"), parameter("path"), nb::kw_only(),
                  option("progress"), option("timeout"),
                  "Replace the collection at `path` with a backup's contents, in one commit.")
      .def_static(
          "_recover", recover, parameter("path"), parameter("copy"), nb::kw_only(),
          option("progress"), option("timeout"),
          "Save the whole commits before any damage to `copy`. Return its number of records.")
      .def("add", add, parameter("ids"), parameter("vectors"), option("metadata"), nb::kw_only(),
           option("progress"), option("timeout"),
           "Add records. If any id exists already, raise and add nothing.")
      .def("upsert", upsert, parameter("ids"), parameter("vectors"), option("metadata"),
           nb::kw_only(), option("replace_where"), option("progress"), option("timeout"),
           "Add or replace records. Also delete any other records that match replace_where.")
      .def("update", update, option("ids"), option("metadata"), nb::kw_only(), option("vectors"),
           option("where"), parameter("remove_keys") = nb::tuple(), option("progress"),
           option("timeout"),
           "Merge keys into the metadata of the records with these ids, or that match `where`.\n\n"
           "Given both, take only the records that meet both. Return how many were taken.\n"
           "`vectors` sets some fields of the records with these ids, and keeps the rest.")
      .def("delete", remove_records, option("ids"), nb::kw_only(), option("where"),
           option("progress"), option("timeout"),
           "Delete the records with these ids, or that match `where`, and return how many.\n\n"
           "Given both, delete only the records that meet both.")
      .def("set_index", set_index, parameter("index"), nb::kw_only(), parameter("field") = "",
           option("progress"), option("timeout"),
           "Change a Dense field's index, building a graph if the new index needs one.")
      .def("add_field", add_field, parameter("name"), parameter("spec"), nb::kw_only(),
           option("progress"), option("timeout"),
           "Add a field. A Text field indexes the existing records, which lack any other kind.")
      .def("drop_field", drop_field, parameter("name"), nb::kw_only(), option("timeout"),
           "Remove a field and its values. compact() erases them from the file.")
      .def_prop_ro("_embedder",
                   [](const OwnedCollection& self) -> hint::Any { return self.embedder; })
      .def("_set_model", set_model, parameter("name"), parameter("revision") = "",
           "Record the model's name and, if it is known, its revision.")
      .def("_have_own_vectors", have_own_vectors, parameter("ids"),
           "For each id, whether its record has a vector that the model did not make.")
      .def("refresh", long_call<&Collection::refresh>, nb::kw_only(), option("progress"),
           option("timeout"), "Load the file's latest commit. Return whether anything changed.")
      .def("compact", long_call<&Collection::compact>, nb::kw_only(), option("progress"),
           option("timeout"), "Erase deleted records and old metadata, and free their space.")
      .def("settle", long_call<&Collection::settle>, nb::kw_only(), option("progress"),
           option("timeout"),
           "Return when no linking or compaction is left to do in the background.")
      .def("backup", backup, parameter("path"), nb::kw_only(), option("progress"),
           option("timeout"), "Write the current records to another file.")
      .def(
          "clear", [](OwnedCollection& self) { without_gil([&] { self->clear(); }); },
          "Delete every record.")
      .def(
          "info",
          [](const OwnedCollection& self) { return without_gil([&] { return self->info(); }); },
          "Return the settings, the counts and the sizes.")
      .def("close", close_collection, "Close the collection, and release its file.")
      .def(
          "__enter__",
          [](nb::handle self) -> hint::Result<"Collection"> { return nb::borrow(self); })
      .def(
          "__exit__",
          [](OwnedCollection& self, const nb::args& /*args*/) { close_collection(self); },
          nb::sig("def __exit__(self, *args: object) -> None"))
      .def("__repr__", print_collection);
  bind_embedding(module);
  bind_queries(module, type);
  bind_record_search(module, type);
  bind_browsing(type);
  bind_properties(type);
  module.def("_ids_as_text", to_ordered_ids, parameter("ids"));
}

}  // namespace nearfield::python
