#include "fields.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <optional>

#include "arguments.h"
#include "json.h"
#include "struct_class.h"

namespace nearfield::python {
namespace {

std::optional<std::size_t> to_dim(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(to_count(value, "dim"));
}

/// Default settings go by their name, so that a field equals the one that a collection reports.
hint::Result<"str | Quantized"> storage_of(const Dense& self) {
  if (self.quantized && *self.quantized != Quantized{.kind = self.quantized->kind}) {
    return nb::cast(*self.quantized, nb::rv_policy::copy);
  }
  const bool is_packed = self.metric == Metric::kHamming && self.storage == Storage::kF32;
  return nb::cast(to_string(is_packed ? Storage::kBit : self.storage));
}

hint::Result<"str | Hnsw"> index_of(const Dense& self) {
  const Hnsw* hnsw = std::get_if<Hnsw>(&self.index);
  if (hnsw != nullptr && *hnsw != Hnsw{}) {
    return nb::cast(*hnsw, nb::rv_policy::copy);
  }
  return nb::cast(to_string(hnsw != nullptr ? Index::kHnsw : std::get<Index>(self.index)));
}

void bind_vector_fields(nb::module_& module) {
  struct_class<Dense>(module, "Dense", "A field with one vector for each record.")
      .def(
          "__init__",
          [](Dense* self, hint::Int dim, hint::Str metric, hint::Storage storage,
             hint::Index index) {
            new (self) Dense{.dim = to_dim(dim),
                             .metric = to_enum<Metric>(metric, "metric"),
                             .storage = to_storage(storage),
                             .index = to_index(index),
                             .quantized = to_quantized(storage)};
          },
          option("dim"), parameter("metric") = "cosine", parameter("storage") = "f32",
          parameter("index") = "flat")
      .def("__reduce__", reduce_struct)
      .def_ro("dim", &Dense::dim)
      .def_prop_ro("metric", [](const Dense& self) { return to_string(self.metric); })
      .def_prop_ro("storage", storage_of)
      .def_prop_ro("index", index_of);
  struct_class<Multi>(module, "Multi",
                      "A field with any number of vectors for each record, scored by MaxSim.")
      .def(
          "__init__",
          [](Multi* self, hint::Int dim, hint::Str metric, hint::Str storage) {
            new (self) Multi{.dim = to_dim(dim),
                             .metric = to_enum<Metric>(metric, "metric"),
                             .storage = to_enum<Storage>(storage, "storage")};
          },
          option("dim"), parameter("metric") = "cosine", parameter("storage") = "f32")
      .def("__reduce__", reduce_struct)
      .def_ro("dim", &Multi::dim)
      .def_prop_ro("metric", [](const Multi& self) { return to_string(self.metric); })
      .def_prop_ro("storage", [](const Multi& self) { return to_string(self.storage); });
}

void bind_term_fields(nb::module_& module) {
  struct_class<Sparse>(module, "Sparse",
                       "A field with a sparse vector for each record, scored by dot product.")
      .def(
          "__init__",
          [](Sparse* self, hint::Bool idf) { new (self) Sparse{.idf = to_flag(idf, "idf")}; },
          parameter("idf") = false)
      .def("__reduce__", reduce_struct)
      .def_ro("idf", &Sparse::idf);
  const Text usual;
  struct_class<Text>(module, "Text",
                     "A field with the words of one key of the metadata, scored by BM25.")
      .def(
          "__init__",
          [](Text* self, hint::Str key, hint::Argument<"str | None"> language, hint::Float k1,
             hint::Float b) {
            new (self)
                Text{.key = to_text(key, "key"),
                     .language = language.is_none() ? std::nullopt
                                                    : std::optional(to_text(language, "language")),
                     .k1 = to_number(k1, "k1"),
                     .b = to_number(b, "b")};
          },
          parameter("key"), parameter("language") = usual.language.value(),
          parameter("k1") = usual.k1, parameter("b") = usual.b)
      .def("__reduce__", reduce_struct)
      .def_ro("key", &Text::key)
      .def_ro("language", &Text::language)
      .def_ro("k1", &Text::k1)
      .def_ro("b", &Text::b);
}

}  // namespace

void bind_fields(nb::module_& module) {
  bind_vector_fields(module);
  bind_term_fields(module);
}

Field to_field(nb::handle value, const char* name) {
  if (nb::isinstance<Dense>(value)) {
    return nb::cast<Dense>(value);
  }
  if (nb::isinstance<Sparse>(value)) {
    return nb::cast<Sparse>(value);
  }
  if (nb::isinstance<Multi>(value)) {
    return nb::cast<Multi>(value);
  }
  if (!nb::isinstance<Text>(value)) {
    refuse_argument(name, value, "a Dense, a Sparse, a Multi or a Text");
  }
  return nb::cast<Text>(value);
}

Fields to_fields(nb::handle value) {
  Fields fields;
  if (value.is_none()) {
    return fields;
  }
  if (!is_mapping(value)) {
    refuse_argument("fields", value, "a dict from names to fields");
  }
  for (const nb::handle item : value.attr("items")()) {
    fields.emplace(to_text(item[0], "a key of fields"), to_field(item[1], "a value of fields"));
  }
  return fields;
}

hint::Result<"dict[str, Dense | Sparse | Multi | Text]"> fields_to_python(const Fields& fields) {
  nb::dict converted;
  for (const auto& [name, field] : fields) {
    converted[nb::cast(name)] =
        std::visit([](const auto& own) { return nb::cast(own, nb::rv_policy::copy); }, field);
  }
  return nb::object(std::move(converted));
}

}  // namespace nearfield::python
