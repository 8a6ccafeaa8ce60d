#pragma once

#include "nearfield/profile.h"
#include "nearfield/types.h"

namespace nearfield::index {

/// The kind of search that a Measurement is of.
struct MeasuredSearch {
  Method method;
  Storage storage;
  bool has_graph;
  bool is_on_cpu;
};

/// From a measurement's times, fills in its bandwidth, its bottleneck and its advice.
void diagnose(Measurement& measured, const MeasuredSearch& search);

}  // namespace nearfield::index
