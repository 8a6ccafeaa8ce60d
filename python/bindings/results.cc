#include "results.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "arguments.h"
#include "base/errors.h"
#include "device_array.h"
#include "module.h"

namespace nearfield::python {
namespace {

/// Python's Neighbors. Making an array costs more than the rest of a call's conversions, so each
/// is made when it is first asked for.
struct LazyNeighbors {
  Neighbors found;
  Shape queries;
  nb::object rows{};
  nb::object scores{};
  nb::object counts{};
  nb::object status{};

  template <class T>
  hint::Any lists(nb::object& made, const Array<T>& array) {
    if (!made.is_valid()) {
      made = to_python(array, extended(queries, array.cols()));
    }
    return made;
  }

  template <class T>
  static hint::Any column(nb::object& made, const Array<T>& array) {
    if (!made.is_valid()) {
      made = to_python(array, {array.size()});
    }
    return made;
  }
};

template <class T>
hint::Any flat(const Array<T>& array) {
  return to_python(array, {array.size()});
}

template <class T>
auto flat_member(Array<T> Matches::* member) {
  return [member](const Matches& self) { return flat(self.*member); };
}

// A pickle holds results as NumPy arrays, and then their plan.

constexpr const char* kDamaged = "the pickle of these results is damaged";

/// Copies an array of a pickle, whose memory may be read-only or shared, so that it can be an
/// `out`.
template <class T>
Array<T> restore(nb::handle pickled, std::size_t cols = 1) {
  const auto tensor = is_plain_ndarray(pickled) ? view_numpy(pickled) : std::nullopt;
  if (!tensor || tensor->dtype != dtype_of<T>() || !tensor->is_contiguous() || cols == 0) {
    refuse(kDamaged);
  }
  const auto* first = static_cast<const T*>(tensor->data);
  const auto values = std::make_shared<std::vector<T>>(first, first + tensor->size());
  return Array<T>::borrow(values->data(), values->size() / cols, cols, {}, values);
}

nb::tuple neighbors_state(const LazyNeighbors& self) {
  const Neighbors found = without_gil([&] { return self.found.to_host(); });
  const Shape lists = extended(self.queries, found.rows.cols());
  return nb::make_tuple(to_python(found.rows, lists), to_python(found.scores, lists),
                        flat(found.counts), flat(found.status), found.plan);
}

void restore_neighbors(LazyNeighbors* self, const nb::tuple& state) {
  auto shape = nb::cast<Shape>(state[0].attr("shape"));
  const std::size_t k = shape.empty() ? 0 : shape.back();
  Neighbors found{.rows = restore<std::int64_t>(state[0], k),
                  .scores = restore<float>(state[1], k),
                  .counts = restore<std::int64_t>(state[2]),
                  .status = restore<std::int32_t>(state[3]),
                  .plan = nb::cast<Plan>(state[4])};
  if (found.scores.size() != found.rows.size()) {
    refuse(kDamaged);
  }
  shape.pop_back();
  new (self) LazyNeighbors{.found = std::move(found), .queries = std::move(shape)};
}

nb::tuple matches_state(const Matches& self) {
  const Matches found = without_gil([&] { return self.to_host(); });
  return nb::make_tuple(flat(found.offsets), flat(found.rows), flat(found.scores),
                        flat(found.status), found.plan);
}

void restore_matches(Matches* self, const nb::tuple& state) {
  new (self) Matches{.offsets = restore<std::int64_t>(state[0]),
                     .rows = restore<std::int64_t>(state[1]),
                     .scores = restore<float>(state[2]),
                     .status = restore<std::int32_t>(state[3]),
                     .plan = nb::cast<Plan>(state[4])};
}

void bind_neighbors(nb::module_& module) {
  using Self = LazyNeighbors;
  final_class<Self>(module, "Neighbors", "The best rows of each query, best first.")
      .def_prop_ro(
          "rows", [](Self& self) { return self.lists(self.rows, self.found.rows); },
          "int64, (queries, k). Slots past a query's count hold -1.")
      .def_prop_ro(
          "scores", [](Self& self) { return self.lists(self.scores, self.found.scores); },
          "float32, (queries, k). Slots past a query's count hold the worst score.")
      .def_prop_ro(
          "counts", [](Self& self) { return Self::column(self.counts, self.found.counts); },
          "int64, (queries,). The number of rows that each query found.")
      .def_prop_ro(
          "status", [](Self& self) { return Self::column(self.status, self.found.status); },
          "int32, (queries,). 0 is success. On a GPU, 1 marks a bad query and 2 a bad row number.")
      .def_prop_ro(
          "plan", [](const Self& self) { return self.found.plan; },
          "The device and the method that were used, and why.")
      .def(
          "_set_plan",
          [](Self& self, hint::Str device, hint::Str method, hint::Bool exact, hint::Str reason) {
            self.found.plan = {to_text(device, "device"), to_enum<Method>(method, "method"),
                               to_flag(exact, "exact"), to_text(reason, "reason")};
          },
          parameter("device"), parameter("method"), parameter("exact"), parameter("reason"))
      .def(
          "to_host",
          [](const Self& self) {
            return to_python(without_gil([&] { return self.found.to_host(); }), self.queries);
          },
          "Wait for results on a GPU and copy them into NumPy arrays.")
      .def("__getstate__", neighbors_state)
      .def("__setstate__", restore_neighbors)
      .def("__repr__", [](nb::handle self) {
        return nb::str("Neighbors(rows={!r}, scores={!r})")
            .format(self.attr("rows"), self.attr("scores"));
      });
}

void bind_matches(nb::module_& module) {
  final_class<Matches>(module, "Matches",
                       "Query i has rows[offsets[i]:offsets[i + 1]], best first.")
      .def_prop_ro("offsets", flat_member(&Matches::offsets))
      .def_prop_ro("rows", flat_member(&Matches::rows))
      .def_prop_ro("scores", flat_member(&Matches::scores))
      .def_prop_ro("status", flat_member(&Matches::status))
      .def_ro("plan", &Matches::plan)
      .def("__getstate__", matches_state)
      .def("__setstate__", restore_matches)
      .def("__repr__", [](const Matches& self) {
        return concat("<Matches: ", self.rows.size(), " for ", self.status.size(), " queries>");
      });
}

}  // namespace

const Neighbors* out_neighbors(nb::handle out) {
  if (out.is_none()) {
    return nullptr;
  }
  if (!nb::isinstance<LazyNeighbors>(out)) {
    refuse_argument("out", out, "the Neighbors of an earlier call, with the same shape");
  }
  return &nb::cast<const LazyNeighbors&>(out).found;
}

hint::Neighbors to_python(Neighbors neighbors, Shape queries, nb::handle out) {
  if (out.is_none()) {
    return nb::cast(LazyNeighbors{.found = std::move(neighbors), .queries = std::move(queries)});
  }
  auto& earlier = nb::cast<LazyNeighbors&>(out);
  earlier.found.plan = std::move(neighbors.plan);
  if (earlier.queries != queries) {
    earlier.queries = std::move(queries);
    earlier.rows.reset();
    earlier.scores.reset();
  }
  return nb::borrow(out);
}

void bind_results(nb::module_& module) {
  bind_neighbors(module);
  bind_matches(module);
}

}  // namespace nearfield::python
