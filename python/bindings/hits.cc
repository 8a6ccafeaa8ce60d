#include "hits.h"

#include <nanobind/stl/string.h>

#include <array>
#include <cstddef>
#include <memory>
#include <vector>

#include "device_array.h"
#include "hit_type.h"
#include "imports.h"
#include "values.h"

namespace nearfield::python {
namespace {

/// None for an array that a column does not have.
template <class T>
nb::object optional_array(const Array<T>& array) {
  return array.data() != nullptr ? nb::object(to_python(array, {array.size()})) : nb::none();
}

/// The fields of a nearfield._hit_table.Column.
nb::tuple column_fields(const Column& column) {
  constexpr std::array kTypeNames{"null",    "bool",  "int64", "uint64", "float64",
                                  "text",    "json",  "list",  "struct", "fixed_list",
                                  "float32", "uint8", "uint32"};
  nb::list children;
  for (const Column& child : column.children) {
    children.append(column_fields(child));
  }
  return nb::make_tuple(column.name, kTypeNames.at(static_cast<std::size_t>(column.type)),
                        column.size, optional_array(column.is_valid),
                        optional_array(column.offsets), optional_array(column.bytes), children,
                        column.width);
}

/// Sets the fields that only some searches give.
void set_rare_fields(nb::handle hit, const HitTable& table, std::size_t index) {
  if (const std::span vector = table.vector(index); !vector.empty()) {
    hit.attr("vector") =
        table.has_packed_bits
            ? stored_to_python(std::vector<std::uint8_t>(vector.begin(), vector.end()))
            : vector_to_python(vector);
  }
  if (!table.fields.empty()) {
    nb::dict vectors;
    for (const auto& [name, vector] : table.fields[index]) {
      vectors[nb::cast(name)] = stored_to_python(vector);
    }
    hit.attr("_vectors") = vectors;
  }
  if (table.groups) {
    hit.attr("group") = imports().decode_metadata(std::string(table.groups->text(index)));
  }
}

}  // namespace

nb::list to_hits(const HitTable& table, std::span<const HitPage::Reference> pages) {
  std::vector<nb::object> plans;
  plans.reserve(table.plans.size());
  for (const Plan& plan : table.plans) {
    plans.push_back(nb::cast(plan, nb::rv_policy::copy));
  }
  const nb::object plan_name = nb::steal(PyUnicode_InternFromString("plan"));
  const std::int64_t* offsets = table.offsets.data();
  const bool has_rare_fields = table.vectors.size() > 0 || !table.fields.empty() || table.groups;
  HitMaker maker(pages);
  nb::list batch;
  for (std::size_t query = 0; query < table.plan_numbers.size(); ++query) {
    const nb::object hits = maker.next(offsets[query + 1] - offsets[query]);
    for (std::int64_t i = offsets[query]; has_rare_fields && i < offsets[query + 1]; ++i) {
      set_rare_fields(PyList_GET_ITEM(hits.ptr(), i - offsets[query]), table, i);
    }
    nb::setattr(hits, plan_name, plans[table.plan_numbers[query]]);
    batch.append(hits);
  }
  return batch;
}

nb::object to_arrow(const HitTable& table) {
  nb::list keys;
  if (table.groups) {
    keys.append(column_fields(*table.groups));
  }
  for (const Column& column : table.keys) {
    keys.append(column_fields(column));
  }
  const Array<float>& vectors = table.vectors;
  return nb::module_::import_("nearfield._hit_table")
      .attr("to_arrow")(optional_array(table.queries), optional_array(table.ranks),
                        column_fields(table.ids), optional_array(table.scores), keys,
                        vectors.data() != nullptr
                            ? nb::object(to_python(vectors, {vectors.rows(), vectors.cols()}))
                            : nb::none(),
                        table.has_packed_bits);
}

nb::object to_arrow(std::span<const Column> columns) {
  nb::list fields;
  for (const Column& column : columns) {
    fields.append(column_fields(column));
  }
  return nb::module_::import_("nearfield._hit_table").attr("table_of")(fields);
}

nb::object vector_to_python(std::span<const float> vector) {
  if (vector.empty()) {
    return nb::none();
  }
  const auto values = std::make_shared<std::vector<float>>(vector.begin(), vector.end());
  MatrixView view = MatrixView::of(*values);
  view.owner = values;
  return to_numpy(reshaped(view, {values->size()}));
}

}  // namespace nearfield::python
