#include "browsing.h"

#include <string>
#include <utility>
#include <vector>

#include "arguments.h"
#include "call.h"
#include "hits.h"
#include "json.h"

namespace nearfield::python {
namespace {

std::string to_key(nb::handle value, const char* name) { return to_text(value, name); }
std::size_t to_size(nb::handle value, const char* name) { return to_count(value, name, 0); }

CallOptions call_within(nb::handle timeout) {
  return {.timeout = to_timeout(timeout), .interrupt = check_signals};
}

Owned<RecordCursor> records(const OwnedCollection& self, hint::Filter where, hint::Str order_by,
                            hint::Bool descending, hint::Int offset, hint::Int limit,
                            hint::Bool with_vectors, hint::Seconds timeout) {
  const RecordsOptions options{.where = to_filter(where, "where"),
                               .with_vectors = to_flag(with_vectors, "with_vectors"),
                               .call = call_within(timeout),
                               .order_by = unless_none(order_by, "order_by", to_key),
                               .descending = to_flag(descending, "descending"),
                               .offset = to_size(offset, "offset"),
                               .limit = unless_none(limit, "limit", to_size)};
  return Owned(without_gil([&] { return self->records(options); }));
}

hint::Result<"list[tuple[typing.Any, int]]"> facets(const OwnedCollection& self, hint::Str key,
                                                    hint::Filter where, hint::Int limit,
                                                    hint::Seconds timeout) {
  const std::string name = to_text(key, "key");
  const FacetOptions options{.where = to_filter(where, "where"),
                             .limit = unless_none(limit, "limit", to_size),
                             .call = call_within(timeout)};
  const std::vector<Facet> found = without_gil([&] { return self->facets(name, options); });
  std::string json = "[";
  for (const Facet& facet : found) {
    json.append(json.size() > 1 ? "," : "").append(facet.value);
  }
  json += ']';
  nb::list pairs;
  for (const nb::handle value :
       nb::module_::import_("json").attr("loads")(nb::str(json.data(), json.size()))) {
    pairs.append(nb::make_tuple(value, found[pairs.size()].count));
  }
  return pairs;
}

hint::Any records_as_table(const OwnedCollection& self, hint::Filter where,
                           hint::Argument<"collections.abc.Iterable[str]"> keys,
                           hint::Bool with_vectors, hint::Seconds timeout) {
  const TableOptions options{.where = to_filter(where, "where"),
                             .keys = to_keys(keys),
                             .with_vectors = to_flag(with_vectors, "with_vectors"),
                             .call = call_within(timeout)};
  return to_arrow(without_gil([&] { return self->to_table(options); }));
}

}  // namespace

void bind_browsing(CollectionClass& collection) {
  collection
      .def("records", records, option("where"), nb::kw_only(), option("order_by"),
           parameter("descending") = false, parameter("offset") = 0, option("limit"),
           parameter("with_vectors") = true, option("timeout"),
           "Iterate over the records that match, as they are now.\n\n"
           "They come in the order of the key `order_by`, or else as they were written. `offset`\n"
           "and `limit` take one page of them.")
      .def("facets", facets, parameter("key"), option("where"), nb::kw_only(), option("limit"),
           option("timeout"),
           "Count the matching records that have each value of a key.\n\n"
           "Return (value, count) pairs, commonest first and then by value.")
      .def("to_arrow", records_as_table, option("where"), nb::kw_only(), option("keys"),
           parameter("with_vectors") = true, option("timeout"),
           "Return the records that match as a pyarrow.Table.\n\n"
           "It has `id`, `vector`, and a column for each of `keys`, by default for every key.");
}

}  // namespace nearfield::python
