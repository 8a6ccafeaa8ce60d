#include "values.h"

#include <nanobind/stl/string.h>

#include <memory>
#include <string>
#include <utility>

#include "arguments.h"
#include "base/errors.h"
#include "imports.h"
#include "json.h"
#include "ndarray.h"

namespace nearfield::python {
namespace {

/// Views a contiguous NumPy array of one axis.
template <class T>
std::span<const T> span_of_array(nb::handle array) {
  const Tensor tensor = view_numpy(array).value();
  return {static_cast<const T*>(tensor.data), tensor.size()};
}

template <class T>
nb::object copy_to_numpy(const std::vector<T>& elements, Shape shape) {
  const auto copy = std::make_shared<std::vector<T>>(elements);
  MatrixView view = MatrixView::of(*copy);
  view.owner = copy;
  return to_numpy(reshaped(view, std::move(shape)));
}

/// The elements in a vector of the field, or 0 if that is not known.
std::size_t width_of(const Dense& field) {
  return field.dim.value_or(0) / (field.metric == Metric::kHamming ? 8 : 1);
}

}  // namespace

ValueReader::Read ValueReader::values(nb::handle value, const Field& field, const char* name) {
  if (std::holds_alternative<Sparse>(field)) {
    const nb::handle parts = held_.emplace_back(imports().values.attr("sparse")(value, name));
    return {SparseView{span_of_array<std::int64_t>(parts[0]),
                       span_of_array<std::uint32_t>(parts[1]), span_of_array<float>(parts[2])},
            nb::cast<bool>(parts[3])};
  }
  if (std::holds_alternative<Multi>(field)) {
    const nb::handle parts = held_.emplace_back(imports().values.attr("multi")(value, name));
    return {MultiView{span_of_array<std::int64_t>(parts[0]), call_.queries(parts[1], 0, name).view},
            nb::cast<bool>(parts[2])};
  }
  const auto* dense = std::get_if<Dense>(&field);
  const Input input = call_.queries(value, dense != nullptr ? width_of(*dense) : 0, name);
  // [] means zero vectors, not one vector of dimension 0.
  const bool is_empty = input.shape.empty() && input.view.cols == 0;
  return {is_empty ? MatrixView{} : input.view, input.shape.empty()};
}

std::span<const std::size_t> ValueReader::places(nb::handle numbers) {
  std::vector<std::size_t>& list = places_.emplace_back();
  for (const nb::handle number : numbers) {
    list.push_back(to_count(number, "a place", 0));
  }
  return list;
}

FieldValues ValueReader::field_values(nb::handle value, const std::string& name, const Field& field,
                                      std::size_t count) {
  FieldValues read;
  nb::object records = nb::none();
  const nb::object partial =
      is_plain_ndarray(value) ? nb::none() : imports().values.attr("partial")(value, count);
  if (!partial.is_none()) {
    records = partial.attr("records");
    read.records = places(records);
    read.removed = places(partial.attr("removed"));
    read.embedded = places(partial.attr("embedded"));
    value = held_.emplace_back(partial.attr("values"));
  }
  try {
    if (!value.is_none()) {
      read.values = values(value, field, "vectors").values;
    }
  } catch (const nb::python_error& error) {
    if (!error.matches(imports().errors.attr("InvalidArgument")) ||
        (name.empty() && records.is_none())) {
      throw;
    }
    const nb::object better = imports().values.attr("reworded")(error.value(), name, records);
    PyErr_SetObject(better.type().ptr(), better.ptr());
    throw nb::python_error();
  }
  return read;
}

Vectors ValueReader::vectors(const OwnedCollection& collection, nb::handle value,
                             std::size_t count) {
  if (value.is_none()) {
    return {};
  }
  if (is_plain_ndarray(value)) {
    return {{"", field_values(value, "", Dense{}, count)}};
  }
  Fields fields = collection->last_known_fields();
  const Field unnamed = fields.try_emplace("").first->second;
  if (!is_mapping(value)) {
    return {{"", field_values(value, "", unnamed, count)}};
  }
  Vectors read;
  for (const nb::handle item : held_.emplace_back(nb::list(value.attr("items")()))) {
    const std::string name = to_text(item[0], "a key of vectors");
    if (!fields.contains(name)) {  // Another writer may have added it.
      fields.merge(without_gil([&] { return collection->info().fields; }));
    }
    const auto field = fields.find(name);
    // The library refuses the values of a missing field or a Text field, and says why.
    read[name] = field != fields.end() && !std::holds_alternative<Text>(field->second)
                     ? field_values(item[1], name, field->second, count)
                     : FieldValues{};
  }
  return read;
}

nb::object stored_to_python(const StoredVector& vector) {
  if (const auto* dense = std::get_if<std::vector<float>>(&vector)) {
    return copy_to_numpy(*dense, {dense->size()});
  }
  if (const auto* bits = std::get_if<std::vector<std::uint8_t>>(&vector)) {
    return copy_to_numpy(*bits, {bits->size()});
  }
  if (const auto* multi = std::get_if<MultiVector>(&vector)) {
    return copy_to_numpy(multi->values, {multi->values.size() / multi->dim, multi->dim});
  }
  const auto& [indices, weights] = std::get<SparseVector>(vector);
  nb::dict pairs;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    pairs[nb::int_(indices[i])] = weights[i];
  }
  return pairs;
}

}  // namespace nearfield::python
