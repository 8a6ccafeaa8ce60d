// k-means, and groups of duplicates.

#include "nearfield/clustering.h"

#include "arguments.h"
#include "base/errors.h"
#include "call.h"
#include "device_array.h"
#include "module.h"

namespace nearfield::python {
namespace {

/// Python's Clusters. Each array is a NumPy array or a DeviceArray.
struct ClusterArrays {
  hint::Any centroids;
  hint::Any labels;
  double inertia;
};

ClusterArrays run_kmeans(nb::handle vectors, hint::Int k, hint::Str metric, hint::Int iterations,
                         hint::Int seed, hint::Device device, hint::Str output, nb::handle stream,
                         hint::Progress progress, hint::Seconds timeout) {
  Call call(stream);
  const MatrixView rows = call.vectors(vectors);
  const std::size_t count = to_count(k, "k");
  const KMeansOptions options{.metric = to_enum<Metric>(metric, "metric"),
                              .iterations = to_count(iterations, "iterations", 0),
                              .seed = to_count(seed, "seed", 0),
                              .device = to_device(device),
                              .output = to_output(output),
                              .stream = call.stream(),
                              .progress = call.progress(progress),
                              .timeout = to_timeout(timeout),
                              .interrupt = check_signals};
  const Clusters found = without_gil([&] { return kmeans(rows, count, options); });
  return {.centroids = to_python(found.centroids, {count, rows.cols}),
          .labels = to_python(found.labels, {rows.rows}),
          .inertia = found.inertia};
}

hint::NumpyArray find_duplicates(const OwnedCorpus& self, hint::Float threshold,
                                 hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  const auto bound = static_cast<float>(to_number(threshold, "threshold"));
  const DuplicatesOptions options{.progress = call.progress(progress),
                                  .timeout = to_timeout(timeout),
                                  .interrupt = check_signals};
  return to_python(without_gil([&] { return duplicates(*self, bound, options); }), {self->size()});
}

void bind_clusters(nb::module_& module) {
  using Self = ClusterArrays;
  final_class<Self>(module, "Clusters", "The result of k-means.")
      .def_ro("centroids", &Self::centroids, "float32, (k, dim).")
      .def_ro("labels", &Self::labels, "int64, (rows,). Each row's nearest centroid.")
      .def_ro("inertia", &Self::inertia,
              "The sum of the rows' squared distances to their centroids, or of 1 - cosine.")
      .def("__getstate__",
           [](const Self& self) {
             return nb::make_tuple(self.centroids, self.labels, self.inertia);
           })
      .def("__setstate__",
           [](Self* self, const nb::tuple& state) {
             new (self) Self{.centroids = nb::object(state[0]),
                             .labels = nb::object(state[1]),
                             .inertia = nb::cast<double>(state[2])};
           })
      .def("__repr__", [](const Self& self) {
        return concat("<Clusters: ", nb::len(self.centroids), " of ", nb::len(self.labels),
                      " rows, with inertia ", self.inertia, ">");
      });
}

}  // namespace

void bind_clustering(nb::module_& module, CorpusClass& corpus) {
  bind_clusters(module);
  module.def("kmeans", run_kmeans, parameter("vectors"), parameter("k"), nb::kw_only(),
             parameter("metric") = "euclidean", parameter("iterations") = 20, parameter("seed") = 0,
             parameter("device") = "auto", option("output"), option("stream"), option("progress"),
             option("timeout"), "Divide the rows into k clusters, none of them empty.");
  corpus.def("duplicates", find_duplicates, parameter("threshold"), nb::kw_only(),
             option("progress"), option("timeout"),
             "Group the near-duplicates, and return the lowest row of each row's group.\n\n"
             "A group is connected by pairs that score at least as well as the threshold.");
}

}  // namespace nearfield::python
