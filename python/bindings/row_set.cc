#include <nanobind/stl/string.h>

#include "arguments.h"
#include "base/errors.h"
#include "call.h"
#include "module.h"

namespace nearfield::python {
namespace {

template <auto kChange>
void change(Owned<RowSet>& self, nb::handle rows, nb::handle stream) {
  Call call(stream);
  const Input input = call.row_numbers(rows);
  without_gil([&] { ((*self).*kChange)(input.view, call.stream()); });
}

void clear(Owned<RowSet>& self, nb::handle stream) {
  const auto chosen = to_stream(stream);
  without_gil([&] { self->clear(chosen); });
}

Owned<RowSet> make_row_set(const OwnedCorpus& corpus) {
  return Owned<RowSet>(without_gil([&] { return corpus->row_set(); }));
}

}  // namespace

void bind_row_set(nb::module_& module, CorpusClass& corpus) {
  final_class<Owned<RowSet>>(
      module, "RowSet",
      "A reusable set of row numbers on a corpus's device, for allow and exclude.")
      .def("add", change<&RowSet::add>, parameter("rows"), nb::kw_only(), option("stream"),
           "Add row numbers in any shape. -1 is ignored, so a search's rows can be passed as they "
           "are.")
      .def("remove", change<&RowSet::remove>, parameter("rows"), nb::kw_only(), option("stream"),
           "Remove row numbers in any shape. -1 is ignored.")
      .def("clear", clear, nb::kw_only(), option("stream"), "Remove every row.")
      .def_prop_ro(
          "capacity", [](const Owned<RowSet>& self) { return self->capacity(); },
          "One more than the highest row number that the set can hold.")
      .def("__repr__", [](const Owned<RowSet>& self) {
        return concat("RowSet(capacity=", self->capacity(), ")");
      });
  corpus.def("row_set", make_row_set, "Make an empty RowSet that can hold this corpus's rows.");
}

}  // namespace nearfield::python
