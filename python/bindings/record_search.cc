// The searches of a collection and of its snapshots.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "arguments.h"
#include "call.h"
#include "hits.h"
#include "imports.h"
#include "json.h"
#include "module.h"
#include "queries.h"
#include "query_reader.h"
#include "results.h"

namespace nearfield::python {
namespace {

/// One filter for all queries, or one for each.
using Filters = hint::Argument<
    "collections.abc.Mapping[str, object] | "
    "collections.abc.Sequence[collections.abc.Mapping[str, object] | None]">;
using Texts = hint::Argument<"collections.abc.Iterable[str]">;
using Among = hint::Argument<
    "nearfield.Query | nearfield.Fusion | "
    "collections.abc.Sequence[nearfield.Query | nearfield.Fusion]">;

/// Python's Snapshot.
struct OwnedSnapshot : WithEmbedder<Snapshot> {
  explicit OwnedSnapshot(const OwnedCollection& collection)
      : WithEmbedder(without_gil([&] { return collection->snapshot(); }), collection.embedder,
                     collection.has_function),
        info(without_gil([&] { return collection->info(); })) {}

  CollectionInfo info;  ///< For its model and its device, since the collection may be closed.
};

bool is_arrow(nb::handle output) {
  return PyUnicode_Check(output.ptr()) && to_text(output, "output") == "arrow";
}

/// The options that the two searches share, in the order of their parameters.
QueryOptions query_options(const QueryReader& reader, nb::handle where, nb::handle exclude,
                           nb::handle threshold, nb::handle ef, nb::handle recall, nb::handle exact,
                           nb::handle method, nb::handle offset, nb::handle group_by,
                           nb::handle group_size, nb::handle diversity, nb::handle keys,
                           nb::handle timeout) {
  return {
      .where = reader.filters(where),
      .exclude = reader.excluded(exclude),
      .threshold = to_threshold(threshold),
      .ef = to_ef(ef),
      .recall = to_recall(recall),
      .exact = to_flag(exact, "exact"),
      .method = to_method(method),
      .keys = to_keys(keys),
      .offset = to_count(offset, "offset", 0),
      .group_by = group_by.is_none() ? std::nullopt : std::optional(to_text(group_by, "group_by")),
      .group_size = to_count(group_size, "group_size"),
      .diversity = unless_none(diversity, "diversity", to_number),
      .timeout = to_timeout(timeout),
      .interrupt = check_signals};
}

/// Returns a table, or else Hits for one query and a list of Hits for a batch.
hint::Any search_records(const OwnedCollection& self, nb::handle queries, hint::Int k, Texts text,
                         hint::Str field, Among among, Filters where, hint::Exclude exclude,
                         hint::Float threshold, hint::Int ef, hint::Float recall, hint::Bool exact,
                         hint::Str method, hint::Int offset, hint::Str group_by,
                         hint::Int group_size, hint::Float diversity, hint::Bool with_vectors,
                         Texts keys, hint::Str output, hint::Seconds timeout) {
  if (!output.is_none() && !is_arrow(output)) {
    refuse_argument("output", output,
                    R"("arrow", or None for hits; a snapshot's search gives arrays)");
  }
  Call call(Py_None);
  const auto get_fields = [&](bool latest) {
    return latest ? without_gil([&] { return self->info().fields; }) : self->last_known_fields();
  };
  const auto embed = [&](const Strings& texts) {
    const CollectionInfo info = without_gil([&] { return self->info(); });
    return embed_queries(self.embedder, self.has_function, info, texts);
  };
  QueryReader reader(
      call, {.has_unnamed = self->last_known_dim().has_value(), .get = get_fields, .embed = embed});
  const Query query = reader.read(queries, text, field, among);
  const std::size_t count = to_count(k, "k");
  QueryOptions options = query_options(reader, where, exclude, threshold, ef, recall, exact, method,
                                       offset, group_by, group_size, diversity, keys, timeout);
  options.with_vectors = to_flag(with_vectors, "with_vectors");
  if (!output.is_none()) {
    return to_arrow(without_gil([&] { return self->search_table(query, count, options); }));
  }
  options.metadata_as_json = true;
  HitTable table;
  const std::vector<HitPage::Reference> pages = without_gil([&] {
    table = self->search_table(query, count, options);
    return HitPage::copy(table);
  });
  nb::list batch = to_hits(table, pages);
  return reader.is_single() ? nb::object(batch[0]) : nb::object(std::move(batch));
}

/// Returns Neighbors, or a table.
hint::Any search_snapshot(const OwnedSnapshot& self, nb::handle queries, hint::Int k, Texts text,
                          hint::Str field, Among among, Filters where, hint::Exclude exclude,
                          hint::Float threshold, hint::Int ef, hint::Float recall, hint::Bool exact,
                          hint::Str method, hint::Int offset, hint::Str group_by,
                          hint::Int group_size, hint::Float diversity, Texts keys, hint::Str output,
                          nb::handle stream, hint::Seconds timeout) {
  Call call(stream);
  const auto embed = [&](const Strings& texts) {
    return embed_queries(self.embedder, self.has_function, self.info, texts);
  };
  QueryReader reader(call,
                     {.get = [&](bool /*latest*/) { return self->fields(); }, .embed = embed});
  const Query query = reader.read(queries, text, field, among);
  const std::size_t count = to_count(k, "k");
  QueryOptions options = query_options(reader, where, exclude, threshold, ef, recall, exact, method,
                                       offset, group_by, group_size, diversity, keys, timeout);
  options.stream = call.stream();
  if (is_arrow(output)) {
    return to_arrow(without_gil([&] { return self->search_table(query, count, options); }));
  }
  options.output = to_output(output);
  Neighbors found = without_gil([&] { return self->search(query, count, options); });
  Shape shape = reader.is_single() ? Shape{} : Shape{found.rows.rows()};
  return to_python(std::move(found), std::move(shape));
}

hint::Any ids_of(const OwnedSnapshot& self, nb::handle rows) {
  Call call(Py_None);
  const Input input = call.row_numbers(rows);
  return imports().metadata.attr("nested")(without_gil([&] { return self->ids(input.view); }),
                                           to_tuple(input.shape));
}

}  // namespace

void bind_record_search(nb::module_& module, CollectionClass& collection) {
  final_class<OwnedSnapshot>(
      module, "Snapshot",
      "A read-only view of a collection at one commit. Its searches return row numbers.",
      garbage_collection<OwnedSnapshot>())
      .def("search", search_snapshot, option("queries"), parameter("k") = 10, nb::kw_only(),
           option("text"), option("field"), option("among"), option("where"), option("exclude"),
           option("threshold"), option("ef"), option("recall"), parameter("exact") = false,
           option("method"), parameter("offset") = 0, option("group_by"),
           parameter("group_size") = 1, option("diversity"), option("keys"), option("output"),
           option("stream"), option("timeout"),
           "Search the records, and return arrays as Corpus.search does.\n\n"
           "With output=\"arrow\", return a table as Collection.search does.")
      .def("ids", ids_of, parameter("rows"),
           "Return the ids of row numbers, as nested lists of the same shape.")
      .def("__len__", [](const OwnedSnapshot& self) { return self->size(); });
  collection
      .def(
          "search", search_records, option("queries"), parameter("k") = 10, nb::kw_only(),
          option("text"), option("field"), option("among"), option("where"), option("exclude"),
          option("threshold"), option("ef"), option("recall"), parameter("exact") = false,
          option("method"), parameter("offset") = 0, option("group_by"),
          parameter("group_size") = 1, option("diversity"), parameter("with_vectors") = false,
          option("keys"), option("output"), option("timeout"),
          "Find the k best records for one query, or for each of a batch.\n\n"
          "`queries` is vectors for `field`, a Query or a Fusion. `text` finds keywords, and with\n"
          "vectors too, the two rankings are fused. `among` is a query whose results alone are\n"
          "ranked. `group_by` is a key: it gives the k best groups, with `group_size` hits each.\n"
          "`diversity`, from 0 to 1, prefers hits that are unlike those before them.\n\n"
          "`keys` names the metadata to return. With output=\"arrow\", the result is a "
          "pyarrow.Table\n"
          "with a row for each hit: query, rank, id, score, and a column for each of `keys`.")
      .def(
          "snapshot", [](const OwnedCollection& self) { return OwnedSnapshot(self); },
          "Return a read-only view of the collection as it is now, whose searches return arrays.");
}

}  // namespace nearfield::python
