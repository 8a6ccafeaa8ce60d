#include "index/api/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/errors.h"

namespace nearfield::index {
namespace {

/// A scan that reaches this fraction of the speed of a plain read of its rows is bound by memory.
constexpr double kNearReadSpeed = 0.6;

long percent(double part, double whole) {
  return std::lround(100 * std::clamp(part / whole, 0.0, 1.0));
}

std::string smaller_rows(const MeasuredSearch& search) {
  return search.storage == Storage::kF32 ? R"(storage="f16", )" : "";
}

std::string fewer_rows(const MeasuredSearch& search) {
  return search.has_graph ? "an ef low enough for the planner to walk the graph"
                          : R"(index="hnsw")";
}

}  // namespace

void diagnose(Measurement& measured, const MeasuredSearch& search) {
  const bool scans = search.method == Method::kScan;
  if (scans) {
    measured.bandwidth = static_cast<double>(measured.bytes) / measured.scan_seconds;
  }
  const double working = measured.scan_seconds - measured.launch_seconds;
  if (working < measured.search_seconds / 2) {
    measured.bottleneck = Bottleneck::kLaunch;
    measured.advice = concat(
        100 - percent(working, measured.search_seconds),
        "% of the time goes to starting the search and returning from it. Try more queries in a "
        "call",
        search.is_on_cpu
            ? "."
            : R"(, arrays on the GPU with out=, or device="auto" without a Searcher, which takes the CPU when that is quicker.)");
  } else if (!scans) {
    measured.bottleneck = Bottleneck::kMemory;
    measured.advice = concat("A walk waits for scattered rows. Try ", smaller_rows(search),
                             "a lower ef, or more queries in a call, whose waits overlap.");
  } else if (measured.read_seconds >= kNearReadSpeed * measured.scan_seconds) {
    measured.bottleneck = Bottleneck::kMemory;
    measured.advice =
        concat("The scan has ", percent(measured.read_seconds, measured.scan_seconds),
               "% of the speed of only reading its rows. Try ", smaller_rows(search),
               "more queries in a call, which share that read, or ", fewer_rows(search), ".");
  } else {
    measured.bottleneck = Bottleneck::kCompute;
    measured.advice = concat("Only reading the rows would take ",
                             percent(measured.read_seconds, measured.scan_seconds),
                             "% of the scan's time, and the rest is arithmetic. Try ",
                             search.is_on_cpu ? "a GPU, " : smaller_rows(search), "a lower k, or ",
                             fewer_rows(search), ".");
  }
}

}  // namespace nearfield::index

namespace nearfield {

std::string_view to_string(Bottleneck bottleneck) noexcept {
  switch (bottleneck) {
    case Bottleneck::kMemory:
      return "memory";
    case Bottleneck::kCompute:
      return "compute";
    default:
      return "launch";
  }
}

}  // namespace nearfield
