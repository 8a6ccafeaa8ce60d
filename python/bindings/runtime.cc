// The settings and the statistics of the process.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "module.h"
#include "nearfield/devices.h"
#include "nearfield/stats.h"
#include "struct_class.h"

namespace nearfield::python {
namespace {

double to_gpu_threshold(nb::handle value) {
  if (nb::isinstance<nb::str>(value) && value.equal(nb::str("auto"))) {
    return kMeasuredThreshold;
  }
  if (nb::isinstance<nb::str>(value) || !(to_number(value, "gpu_threshold") >= 0)) {
    refuse_argument("gpu_threshold", value, R"("auto" or a number from 0 up)");
  }
  return to_number(value, "gpu_threshold");
}

void change_settings(hint::Int threads, hint::Int memory_limit,
                     hint::Argument<"typing.SupportsFloat | str"> threshold,
                     hint::Bool statistics) {
  Configuration configuration;
  if (!threads.is_none()) {
    configuration.threads = to_count(threads, "threads", 0);
  }
  if (!memory_limit.is_none()) {
    configuration.memory_limit = to_count(memory_limit, "memory_limit", 0);
  }
  if (!threshold.is_none()) {
    configuration.gpu_threshold = to_gpu_threshold(threshold);
  }
  if (!statistics.is_none()) {
    configuration.statistics = to_flag(statistics, "statistics");
  }
  without_gil([&] { configure(configuration); });
}

void bind_stats(nb::module_& module) {
  struct_class<CallStats>(module, "CallStats", "The calls of one kind that one device answered.")
      .def_ro("operation", &CallStats::operation)
      .def_ro("device", &CallStats::device)
      .def_ro("calls", &CallStats::calls)
      .def_ro("errors", &CallStats::errors)
      .def_ro("items", &CallStats::items)
      .def_ro("seconds", &CallStats::seconds)
      .def_ro("throughput", &CallStats::throughput)
      .def_ro("p50", &CallStats::p50)
      .def_ro("p90", &CallStats::p90)
      .def_ro("p99", &CallStats::p99);
  struct_class<MemoryStats>(module, "MemoryStats", "The bytes that nearfield holds on one device.")
      .def_ro("device", &MemoryStats::device)
      .def_ro("rows", &MemoryStats::rows)
      .def_ro("graphs", &MemoryStats::graphs)
      .def_ro("filters", &MemoryStats::filters)
      .def_ro("results", &MemoryStats::results)
      .def_ro("scratch", &MemoryStats::scratch)
      .def_ro("pooled", &MemoryStats::pooled)
      .def_ro("total", &MemoryStats::total)
      .def_ro("peak", &MemoryStats::peak)
      .def_ro("limit", &MemoryStats::limit)
      .def_ro("staging", &MemoryStats::staging)
      .def_ro("requests", &MemoryStats::requests)
      .def_ro("reused", &MemoryStats::reused);
  struct_class<RoutingStats>(module, "RoutingStats", "How device \"auto\" has used one GPU.")
      .def_ro("device", &RoutingStats::device)
      .def_ro("to_gpu", &RoutingStats::to_gpu)
      .def_ro("to_cpu", &RoutingStats::to_cpu)
      .def_ro("streamed", &RoutingStats::streamed)
      .def_ro("fallbacks", &RoutingStats::fallbacks)
      .def_ro("failures", &RoutingStats::failures)
      .def_ro("spilled_bytes", &RoutingStats::spilled_bytes)
      .def_ro("returned_bytes", &RoutingStats::returned_bytes)
      .def_ro("in_use", &RoutingStats::in_use);
  struct_class<Stats>(module, "Stats", "What has happened in this process since reset_stats.")
      .def_ro("calls", &Stats::calls)
      .def_ro("memory", &Stats::memory)
      .def_ro("routing", &Stats::routing)
      .def("prometheus", &Stats::prometheus,
           "Return these statistics in Prometheus's text format.");
}

}  // namespace

void bind_runtime(nb::module_& module) {
  bind_stats(module);
  module
      .def("configure", change_settings, option("threads"), option("memory_limit"), nb::kw_only(),
           option("gpu_threshold"), option("statistics"),
           "Change the settings that are given, for the whole process. threads=0 means all cores, "
           "and memory_limit=0 means no limit.")
      .def(
          "gpu_threshold", [] { return without_gil(gpu_threshold); },
          "Return the work (rows x dimensions x queries) from which \"auto\" prefers the GPU.")
      .def(
          "stats", [] { return without_gil(stats); },
          "Return statistics on calls, memory and routing.")
      .def(
          "reset_stats", [] { without_gil(reset_stats); },
          "Zero the counts, and lower each peak to what is held now.")
      .def(
          "trim", [] { without_gil(trim); },
          "Wait for the GPUs, and release the buffers that are kept for reuse.");
}

}  // namespace nearfield::python
