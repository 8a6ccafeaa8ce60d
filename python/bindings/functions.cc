// The functions at the top of the package.

#include <nanobind/stl/vector.h>

#include <utility>

#include "arguments.h"
#include "call.h"
#include "module.h"
#include "nearfield/devices.h"
#include "nearfield/topk.h"
#include "results.h"

namespace nearfield::python {
namespace {

hint::Neighbors select_top(nb::handle scores, hint::Int k, hint::Bool largest, hint::Str output,
                           hint::Out out, nb::handle stream, hint::Seconds timeout) {
  Call call(stream);
  Input input = call.queries(scores, 0, "scores");
  const std::size_t count = to_count(k, "k");
  const TopkOptions options{.largest = to_flag(largest, "largest"),
                            .output = to_output(output),
                            .out = out_neighbors(out),
                            .stream = call.stream(),
                            .timeout = to_timeout(timeout),
                            .interrupt = check_signals};
  return to_python(without_gil([&] { return topk(input.view, count, options); }),
                   std::move(input.shape), out);
}

MemoryEstimate estimate(hint::Int rows, hint::Int dim, hint::Str metric, hint::Storage storage,
                        hint::Index index, hint::Bool sketch) {
  return estimate_memory(to_count(rows, "rows", 0), to_count(dim, "dim"),
                         {.storage = to_storage(storage),
                          .index = to_index(index),
                          .quantized = to_quantized(storage),
                          .sketch = unless_none(sketch, "sketch", to_flag),
                          .metric = to_enum<Metric>(metric, "metric")});
}

}  // namespace

void bind_functions(nb::module_& module) {
  module
      .def("topk", select_top, parameter("scores"), parameter("k"), nb::kw_only(),
           parameter("largest") = true, option("output"), option("out"), option("stream"),
           option("timeout"),
           "Select the k best columns of each row of a float32 matrix, on the matrix's device.")
      .def("estimate_memory", estimate, parameter("rows"), parameter("dim"), nb::kw_only(),
           parameter("metric") = "cosine", parameter("storage") = "f32",
           parameter("index") = "flat", option("sketch"),
           "Estimate the bytes that a corpus of this shape needs, without using any device.")
      .def(
          "devices", [] { return without_gil(devices); },
          "List the usable devices, best first. The CPU is always among them.")
      .def(
          "backends", [] { return without_gil(backends); },
          "List the back ends, with the reason for each that cannot be used.");
}

}  // namespace nearfield::python
