// The plain structs, whose fields are read-only in Python.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <limits>

#include "arguments.h"
#include "base/errors.h"
#include "device_array.h"
#include "fields.h"
#include "module.h"
#include "nearfield/collection.h"
#include "nearfield/devices.h"
#include "nearfield/profile.h"
#include "struct_class.h"

namespace nearfield::python {
namespace {

unsigned to_setting(nb::handle value, const char* name) {
  const std::size_t setting = to_count(value, name, 0);
  if (setting > std::numeric_limits<unsigned>::max()) {
    refuse(name, " is ", setting, ", which is far too large");
  }
  return static_cast<unsigned>(setting);
}

void bind_device_structs(nb::module_& module) {
  struct_class<DeviceInfo>(
      module, "DeviceInfo",
      "A device as it is now. A field is None if the device does not report it.")
      .def_ro("id", &DeviceInfo::id)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("backend", &DeviceInfo::backend)
      .def_ro("total_memory", &DeviceInfo::total_memory)
      .def_ro("free_memory", &DeviceInfo::free_memory)
      .def_ro("driver", &DeviceInfo::driver)
      .def_ro("architecture", &DeviceInfo::architecture)
      .def_ro("compute_units", &DeviceInfo::compute_units)
      .def_ro("max_threads", &DeviceInfo::max_threads)
      .def_ro("shared_memory", &DeviceInfo::shared_memory)
      .def_ro("pci_id", &DeviceInfo::pci_id)
      .def_ro("features", &DeviceInfo::features);
  struct_class<BackendInfo>(module, "BackendInfo",
                            "Whether a back end can be used, and if not, why.")
      .def_ro("name", &BackendInfo::name)
      .def_ro("built", &BackendInfo::built)
      .def_ro("available", &BackendInfo::available)
      .def_ro("reason", &BackendInfo::reason);
  struct_class<Plan>(module, "Plan", "The device and the method that a search used, and why.")
      .def_ro("device", &Plan::device)
      .def_prop_ro("method", [](const Plan& self) { return to_string(self.method); })
      .def_ro("exact", &Plan::exact)
      .def_ro("reason", &Plan::reason)
      .def("__getstate__", values_of)
      .def("__setstate__", [](Plan* self, const nb::tuple& state) {
        new (self) Plan{to_text(state[0], "device"), to_enum<Method>(state[1], "method"),
                        to_flag(state[2], "exact"), to_text(state[3], "reason")};
      });
}

void bind_memory_structs(nb::module_& module) {
  struct_class<CorpusMemory>(module, "CorpusMemory", "The bytes that a corpus keeps alive.")
      .def_ro("device", &CorpusMemory::device)
      .def_ro("host", &CorpusMemory::host)
      .def_ro("unused", &CorpusMemory::unused)
      .def_ro("adopted", &CorpusMemory::adopted)
      .def_ro("sketch", &CorpusMemory::sketch);
  struct_class<MemoryEstimate>(module, "MemoryEstimate", "The bytes that a corpus would need.")
      .def_ro("device", &MemoryEstimate::device)
      .def_ro("host", &MemoryEstimate::host)
      .def_ro("peak", &MemoryEstimate::peak);
  struct_class<SearcherMemory>(module, "SearcherMemory", "The bytes of a searcher's workspace.")
      .def_ro("device", &SearcherMemory::device)
      .def_ro("host", &SearcherMemory::host);
}

void bind_profile_structs(nb::module_& module) {
  struct_class<ScanConfig>(module, "ScanConfig",
                           "How a GPU's scan splits its work. 0 lets nearfield choose.")
      .def(
          "__init__",
          [](ScanConfig* self, hint::Int block_size, hint::Int rows, hint::Int load_width) {
            new (self) ScanConfig{.block_size = to_setting(block_size, "block_size"),
                                  .rows_per_warp = to_setting(rows, "rows_per_warp"),
                                  .load_width = to_setting(load_width, "load_width")};
          },
          parameter("block_size") = 0, parameter("rows_per_warp") = 0, parameter("load_width") = 0)
      .def("__reduce__", reduce_struct)
      .def_ro("block_size", &ScanConfig::block_size)
      .def_ro("rows_per_warp", &ScanConfig::rows_per_warp)
      .def_ro("load_width", &ScanConfig::load_width);
  struct_class<KernelReport>(module, "KernelReport", "What one GPU kernel used during a call.")
      .def_ro("name", &KernelReport::name)
      .def_ro("launches", &KernelReport::launches)
      .def_ro("seconds", &KernelReport::seconds)
      .def_ro("block_size", &KernelReport::block_size)
      .def_ro("registers", &KernelReport::registers)
      .def_ro("shared_memory", &KernelReport::shared_memory)
      .def_ro("spilled_bytes", &KernelReport::spilled_bytes)
      .def_ro("occupancy", &KernelReport::occupancy);
  struct_class<Measurement>(
      module, "Measurement",
      "The timing of a search, and its bottleneck. Times include waiting for the device.")
      .def_ro("search_seconds", &Measurement::search_seconds)
      .def_ro("scan_seconds", &Measurement::scan_seconds)
      .def_ro("read_seconds", &Measurement::read_seconds)
      .def_ro("bytes", &Measurement::bytes)
      .def_ro("kernels", &Measurement::kernels)
      .def_ro("launch_seconds", &Measurement::launch_seconds)
      .def_ro("bandwidth", &Measurement::bandwidth)
      .def_prop_ro("bottleneck", [](const Measurement& self) { return to_string(self.bottleneck); })
      .def_ro("advice", &Measurement::advice);
  struct_class<Trial>(module, "Trial", "The time of a scan under one ScanConfig.")
      .def_ro("config", &Trial::config)
      .def_ro("seconds", &Trial::seconds);
}

std::uint64_t to_seed(nb::handle value) {
  const nb::object integer = nb::steal(PyNumber_Index(value.ptr()));
  const std::uint64_t seed = integer.is_valid() ? PyLong_AsUnsignedLongLong(integer.ptr()) : 0;
  if (PyErr_Occurred() != nullptr || PyBool_Check(value.ptr())) {
    PyErr_Clear();
    refuse_argument("seed", value, "an integer from 0 to 2**64 - 1");
  }
  return seed;
}

void bind_hnsw(nb::module_& module) {
  const Hnsw usual;
  struct_class<Hnsw>(module, "Hnsw", "The settings of a graph index.")
      .def(
          "__init__",
          [](Hnsw* self, hint::Int m, hint::Int construction, hint::Int search, hint::Int seed) {
            const Hnsw settings{.m = to_count(m, "m", 2),
                                .ef_construction = to_count(construction, "ef_construction"),
                                .ef_search = search.is_none()
                                                 ? std::nullopt
                                                 : std::optional(to_count(search, "ef_search")),
                                .seed = to_seed(seed)};
            settings.check();
            new (self) Hnsw(settings);
          },
          parameter("m") = usual.m, parameter("ef_construction") = usual.ef_construction,
          option("ef_search"), parameter("seed") = usual.seed)
      .def("__reduce__", reduce_struct)
      .def_ro("m", &Hnsw::m)
      .def_ro("ef_construction", &Hnsw::ef_construction)
      .def_ro("ef_search", &Hnsw::ef_search)
      .def_ro("seed", &Hnsw::seed);
}

Originals to_originals(nb::handle value) {
  const bool is_known = nb::isinstance<nb::str>(value) &&
                        (value.equal(nb::str("host")) || value.equal(nb::str("device")));
  if (!is_known && !value.is_none()) {
    refuse_argument("originals", value, R"("host", "device" or None)");
  }
  return is_known ? to_enum<Originals>(value, "originals") : Originals::kNone;
}

void bind_quantized(nb::module_& module) {
  using Self = Quantized;
  struct_class<Self>(module, "Quantized", "The settings of quantized (compressed) storage.")
      .def(
          "__init__",
          [](Self* self, hint::Str kind, hint::Argument<"str | None"> originals,
             hint::Int subspaces) {
            const Self settings{
                .kind = to_enum<Storage>(kind, "kind"),
                .originals = to_originals(originals),
                .subspaces = subspaces.is_none() ? 0 : to_count(subspaces, "subspaces")};
            settings.check();
            new (self) Self(settings);
          },
          parameter("kind"), parameter("originals") = "host", option("subspaces"))
      .def("__reduce__", reduce_struct)
      .def_prop_ro("kind", [](const Self& self) { return to_string(self.kind); })
      .def_prop_ro("originals",
                   [](const Self& self) {
                     return self.originals != Originals::kNone
                                ? std::optional(to_string(self.originals))
                                : std::nullopt;
                   })
      .def_prop_ro("subspaces", [](const Self& self) {
        return self.subspaces > 0 ? std::optional(self.subspaces) : std::nullopt;
      });
}

void bind_collection_info(nb::module_& module) {
  using Self = CollectionInfo;
  struct_class<Self>(module, "CollectionInfo", "A collection's settings, counts and sizes.")
      .def_ro("path", &Self::path)
      .def_ro("read_only", &Self::read_only)
      .def_ro("records", &Self::records)
      .def_ro("deleted", &Self::deleted, "Deleted and replaced records that await compaction.")
      .def_ro("unlinked", &Self::unlinked, "Rows that await linking into the graph.")
      .def_ro("dim", &Self::dim)
      .def_prop_ro("metric", [](const Self& self) { return to_string(self.metric); })
      .def_prop_ro("storage", [](const Self& self) { return to_string(self.storage); })
      .def_prop_ro("index", [](const Self& self) { return to_string(self.index); })
      .def_ro("hnsw", &Self::hnsw)
      .def_ro("device", &Self::device)
      .def_ro("device_bytes", &Self::device_bytes)
      .def_ro("host_bytes", &Self::host_bytes)
      .def_ro("file_bytes", &Self::file_bytes)
      .def_ro("quantized", &Self::quantized)
      .def_prop_ro("fields", [](const Self& self) { return fields_to_python(self.fields); })
      .def_prop_ro("model",
                   [](const Self& self) {
                     return self.model ? std::optional(self.model->name) : std::nullopt;
                   })
      .def_prop_ro("model_revision", [](const Self& self) {
        return self.model && !self.model->revision.empty() ? std::optional(self.model->revision)
                                                           : std::nullopt;
      });
}

void bind_shard_view(nb::module_& module) {
  using Self = ShardView;
  final_class<Self>(module, "ShardView",
                    "Consecutive stored rows, read-only, for your own kernels.")
      .def("__repr__", print_struct)
      .def_ro("device", &Self::device)
      .def_ro("first_row", &Self::first_row)
      .def_prop_ro(
          "rows", [](const Self& self) -> hint::Result<"range"> {
            return nb::handle(&PyRange_Type)(self.first_row, self.first_row + self.vectors.rows);
          },
          "The range of row numbers.")
      .def_prop_ro("dtype", [](const Self& self) { return numpy_dtype(self.vectors.dtype); })
      .def_prop_ro(
          "stride", [](const Self& self) { return self.vectors.row_stride; },
          "Bytes from one row to the next.")
      .def_ro("padding", &Self::padding, "Bytes of zeros that follow each row and may be read.")
      .def_prop_ro(
          "vectors", [](const Self& self) { return to_python(self.vectors, 2); },
          "(rows, dim). Under cosine they need not have unit length: divide by norms.")
      .def_prop_ro(
          "norms", [](const Self& self) { return to_python(self.norms, 1); },
          "float32, (rows,): the Euclidean length of each stored row, under every metric.");
}

}  // namespace

void bind_structs(nb::module_& module) {
  bind_device_structs(module);
  bind_memory_structs(module);
  bind_profile_structs(module);
  bind_hnsw(module);
  bind_quantized(module);
  bind_fields(module);
  bind_collection_info(module);
  bind_shard_view(module);
}

}  // namespace nearfield::python
