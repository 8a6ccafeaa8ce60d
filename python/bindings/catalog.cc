// The server's catalog, through which nearfield.milvus reaches a folder's collections.

#include "server/catalog/catalog.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "arguments.h"
#include "base/errors.h"
#include "base/half.h"
#include "embedding.h"
#include "fields.h"
#include "module.h"
#include "properties.h"
#include "server/http/message.h"

namespace nearfield::python {
namespace {

using OwnedCatalog = WithEmbedder<server::Catalog>;

/// Runs a call of the catalog without the GIL. Its refusals become InvalidArgument.
template <class Function>
auto call_catalog(const Function& function) {
  try {
    return without_gil(function);
  } catch (const server::HttpError& error) {
    refuse(error.what());
  }
}

void open_catalog(OwnedCatalog* self, hint::Path folder, hint::Device device, bool read_only) {
  new (self)
      OwnedCatalog(std::make_shared<server::Catalog>(to_path(folder), to_device(device), read_only),
                   make_embedder(nb::none(), nb::none()), /*is_function_given=*/false);
}

std::optional<std::tuple<std::string, OwnedCollection, std::uint64_t>> open_served(
    OwnedCatalog& self, const std::string& name) {
  std::shared_ptr<server::Served> served;
  try {
    served = without_gil([&] { return self->open(name); });
  } catch (const server::HttpError&) {
    return std::nullopt;
  }
  const std::shared_ptr<Collection> collection(served, &served->collection);
  return std::tuple(served->name,
                    OwnedCollection(collection, self.embedder, /*is_function_given=*/false),
                    collection->last_known_snapshot().schema_version());
}

/// The records that have a vector in one dense field, and those vectors in row-major order.
struct DenseRows {
  Strings ids{};
  std::vector<float> values{};
};

DenseRows read_rows(Transaction& from, const std::string& name) {
  DenseRows rows;
  for (const std::string& id : from.ids("{}")) {
    const Record record = from.get({id}).front().value_or(Record());
    const std::vector<float>* vector = name.empty() ? &record.vector : nullptr;
    if (const auto named = record.vectors.find(name); named != record.vectors.end()) {
      vector = std::get_if<std::vector<float>>(&named->second);
    }
    if (vector != nullptr && !vector->empty()) {
      rows.ids.push_back(id);
      rows.values.insert(rows.values.end(), vector->begin(), vector->end());
    }
  }
  return rows;
}

void write_rows(Transaction& to, const std::string& name, Storage storage, const DenseRows& rows) {
  const auto& [ids, values] = rows;
  MatrixView matrix = MatrixView::of(values.data(), ids.size(), values.size() / ids.size());
  std::vector<Half> halves(storage == Storage::kF16 ? values.size() : 0);
  if (!halves.empty()) {  // Under cosine, f16 storage would normalize any other input.
    std::ranges::transform(values, halves.begin(), [](float value) { return to_half(value); });
    matrix = MatrixView::of(halves.data(), DType::kF16, matrix.rows, matrix.cols);
  }
  try {
    to.update(ids, {}, {.vectors = {{name, FieldValues{matrix}}}});
  } catch (const Error& error) {
    if (const std::optional<std::size_t> row = error.row()) {
      refuse("the record \"", ids[*row], "\" does not suit the new settings: ", error.what());
    }
    throw;
  }
}

void redefine_field(OwnedCollection& self, const std::string& name, hint::Field spec,
                    hint::Properties properties) {
  const Field field = to_field(spec, "spec");
  const Properties changed = to_properties(properties);
  const auto work = [&](Transaction& transaction) {
    const Dense* dense = std::get_if<Dense>(&field);
    const DenseRows rows = dense != nullptr ? read_rows(transaction, name) : DenseRows();
    if (transaction.fields().contains(name)) {
      transaction.drop_field(name);
    }
    transaction.add_field(name, field);
    if (dense != nullptr && !rows.ids.empty()) {
      write_rows(transaction, name, dense->storage, rows);
    }
    for (const auto& [property, json] : changed) {
      transaction.set_property(property, json);
    }
  };
  without_gil([&] { self->transact(work); });
}

}  // namespace

void bind_catalog(nb::module_& module) {
  final_class<OwnedCatalog>(module, "_Catalog", "The collections of a folder that is served.")
      .def("__init__", open_catalog, parameter("folder"), parameter("device"), nb::arg("read_only"))
      .def("names", [](OwnedCatalog& self) { return call_catalog([&] { return self->names(); }); })
      .def(
          "contains",
          [](OwnedCatalog& self, const std::string& name) {
            return call_catalog([&] { return self->contains(name); });
          },
          nb::arg("name"))
      .def("open", open_served, nb::arg("name"),
           "Return the collection's own name, the collection, and a number that changes with its\n"
           "fields and properties. Return None if nothing has that name or alias.")
      .def(
          "create",
          [](OwnedCatalog& self, const std::string& name, hint::Fields fields,
             hint::Properties properties) {
            CollectionOptions options;
            options.fields = to_fields(fields);
            options.properties = to_properties(properties);
            call_catalog([&] { self->create(name, options); });
          },
          nb::arg("name"), parameter("fields"), parameter("properties"))
      .def(
          "rename",
          [](OwnedCatalog& self, const std::string& name, const std::string& new_name) {
            call_catalog([&] { self->rename(name, new_name); });
          },
          nb::arg("name"), nb::arg("new_name"))
      .def(
          "release",
          [](OwnedCatalog& self, const std::string& name) {
            call_catalog([&] { self->release(name); });
          },
          nb::arg("name"))
      .def(
          "drop",
          [](OwnedCatalog& self, const std::string& name) {
            call_catalog([&] { self->drop(name); });
          },
          nb::arg("name"));
  module.def("_redefine_field", redefine_field, nb::arg("collection"), nb::arg("name"),
             parameter("spec"), parameter("properties"),
             "Replace a field, and set properties, in one write. Dense fields keep their vectors.");
}

}  // namespace nearfield::python
