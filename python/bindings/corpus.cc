// Making a corpus, and describing one.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "arguments.h"
#include "base/errors.h"
#include "call.h"
#include "device_array.h"
#include "module.h"

namespace nearfield::python {
namespace {

constexpr std::string_view kAuto = "auto";

CorpusOptions corpus_options(Call& call, nb::handle metric, nb::handle storage, nb::handle index,
                             nb::handle device, nb::handle sketch, nb::handle progress,
                             nb::handle timeout) {
  return {.metric = to_enum<Metric>(metric, "metric"),
          .storage = to_storage(storage),
          .index = to_index(index),
          .device = to_device(device),
          .stream = call.stream(),
          .progress = call.progress(progress),
          .timeout = to_timeout(timeout),
          .interrupt = check_signals,
          .quantized = to_quantized(storage),
          .sketch = unless_none(sketch, "sketch", to_flag)};
}

CopyOptions copy_options(Call& call, nb::handle progress, nb::handle timeout) {
  return {.stream = call.stream(),
          .progress = call.progress(progress),
          .timeout = to_timeout(timeout),
          .interrupt = check_signals};
}

/// A Corpus::BatchSource over a Python iterable. It holds one batch at a time.
class Batches {
 public:
  Batches(nb::handle iterable, nb::handle stream) : stream_(stream) {
    if (!nb::hasattr(iterable, "__iter__") && PySequence_Check(iterable.ptr()) == 0) {
      refuse_argument("batches", iterable, "an iterable of arrays");
    }
    iterator_ = nb::iter(iterable);
  }

  std::optional<MatrixView> next() {
    const HeldGil held;
    call_.reset();
    batch_.reset();
    batch_ = nb::steal(PyIter_Next(iterator_.ptr()));
    if (!batch_.is_valid()) {
      if (PyErr_Occurred() != nullptr) {
        throw nb::python_error();
      }
      return std::nullopt;
    }
    MatrixView view = call_.emplace(stream_).vectors(batch_, dim_, rows_);
    dim_ = view.cols;
    rows_ += view.rows;
    return view;
  }

 private:
  nb::handle stream_;
  nb::iterator iterator_;
  nb::object batch_;
  std::optional<Call> call_;
  std::size_t dim_ = 0;
  std::size_t rows_ = 0;
};

void construct_corpus(OwnedCorpus* self, nb::handle vectors, hint::Str metric,
                      hint::Storage storage, hint::Index index, hint::Device device,
                      hint::Bool sketch, nb::handle stream, hint::Progress progress,
                      hint::Seconds timeout) {
  Call call(stream);
  const MatrixView view = call.vectors(vectors);
  const auto options =
      corpus_options(call, metric, storage, index, device, sketch, progress, timeout);
  new (self)
      OwnedCorpus(without_gil([&] { return Corpus(view, options); }), options.device == kAuto);
}

OwnedCorpus from_batches(hint::Argument<"collections.abc.Iterable[object]"> iterable,
                         hint::Str metric, hint::Storage storage, hint::Index index,
                         hint::Device device, hint::Bool sketch, nb::handle stream,
                         hint::Progress progress, hint::Seconds timeout) {
  Call call(stream);
  Batches batches(iterable, stream);
  const auto options =
      corpus_options(call, metric, storage, index, device, sketch, progress, timeout);
  const Corpus::BatchSource next = [&] { return batches.next(); };
  return {without_gil([&] { return Corpus::from_batches(next, options); }),
          options.device == kAuto};
}

OwnedCorpus adopt(nb::handle arrays, hint::Str metric, hint::Bool validate, nb::handle stream,
                  hint::Seconds timeout) {
  Call call(stream);
  const bool several = nb::isinstance<nb::list>(arrays) || nb::isinstance<nb::tuple>(arrays);
  std::vector<MatrixView> views;
  for (const nb::handle array : several ? nb::tuple(arrays) : nb::make_tuple(arrays)) {
    views.push_back(call.adopted(array));
  }
  const AdoptOptions options{.metric = to_enum<Metric>(metric, "metric"),
                             .validate = to_flag(validate, "validate"),
                             .stream = call.stream(),
                             .interrupt = check_signals,
                             .timeout = to_timeout(timeout)};
  return {without_gil([&] { return Corpus::adopt(views, options); }), false};
}

OwnedCorpus appended(const OwnedCorpus& self, nb::handle vectors, nb::handle stream,
                     hint::Progress progress, hint::Seconds timeout) {
  Call call(stream);
  const MatrixView view = call.vectors(vectors, self->cols());
  const auto options = copy_options(call, progress, timeout);
  return {without_gil([&] { return self->appended(view, options); }), self.is_auto};
}

OwnedCorpus with_index(const OwnedCorpus& self, hint::Index index, hint::Progress progress,
                       hint::Seconds timeout) {
  Call call(Py_None);
  const IndexChoice choice = to_index(index);
  const auto options = copy_options(call, progress, timeout);
  return {without_gil([&] { return self->with_index(choice, options); }), self.is_auto};
}

OwnedCorpus copy_to(const OwnedCorpus& self, hint::Device device, hint::Progress progress,
                    hint::Seconds timeout) {
  Call call(Py_None);
  const std::string id = to_device(device);
  const auto options = copy_options(call, progress, timeout);
  return {without_gil([&] { return self->to(id, options); }), id == kAuto};
}

template <auto kSave>
void save(const OwnedCorpus& self, hint::Path path, hint::Progress progress,
          hint::Seconds timeout) {
  Call call(Py_None);
  const std::filesystem::path file = to_path(path);
  const auto options = copy_options(call, progress, timeout);
  without_gil([&] { (*self.*kSave)(file, options); });
}

OwnedCorpus load_corpus(hint::Path path, hint::Device device, hint::Bool mmap, hint::Bool sketch,
                        hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  const std::filesystem::path file = to_path(path);
  const LoadOptions options{.device = to_device(device),
                            .progress = call.progress(progress),
                            .timeout = to_timeout(timeout),
                            .interrupt = check_signals,
                            .mmap = unless_none(mmap, "mmap", to_flag),
                            .sketch = unless_none(sketch, "sketch", to_flag)};
  return {without_gil([&] { return Corpus::load(file, options); }), options.device == kAuto};
}

using CorpusAndLabels = hint::Result<"tuple[Corpus, numpy.typing.NDArray[numpy.uint64]]">;

CorpusAndLabels load_hnswlib(hint::Path path, hint::Int dim, hint::Str metric, hint::Device device,
                             hint::Progress progress, hint::Seconds timeout) {
  Call call(Py_None);
  const std::filesystem::path file = to_path(path);
  const HnswlibOptions options{.dim = to_count(dim, "dim"),
                               .metric = to_enum<Metric>(metric, "metric"),
                               .device = to_device(device),
                               .progress = call.progress(progress),
                               .timeout = to_timeout(timeout),
                               .interrupt = check_signals};
  LabeledCorpus loaded = without_gil([&] { return Corpus::load_hnswlib(file, options); });
  const auto labels = std::make_shared<std::vector<std::uint64_t>>(std::move(loaded.labels));
  MatrixView column = MatrixView::of(labels->data(), labels->size(), 1);
  column.owner = labels;
  return nb::make_tuple(OwnedCorpus(std::move(loaded.corpus), options.device == kAuto),
                        to_python(column, 1));
}

nb::object reduce_corpus(const OwnedCorpus& self) {
  return nb::module_::import_("nearfield._pickling")
      .attr("reduce_corpus")(nb::find(self), self.is_auto ? kAuto : self->device(), self->sketch());
}

std::string print_corpus(const OwnedCorpus& self) {
  return concat("Corpus(rows=", self->size(), ", dim=", self->dim(), ", metric='",
                to_string(self->metric()), "', storage='", to_string(self->storage()), "', index='",
                to_string(self->index()), "', device='", self->device(), "')");
}

}  // namespace

CorpusClass bind_corpus(nb::module_& module) {
  return final_class<OwnedCorpus>(
             module, "Corpus", "An immutable set of vectors on a device, addressed by row number.")
      .def("__init__", construct_corpus, parameter("vectors"), nb::kw_only(),
           parameter("metric") = "cosine", parameter("storage") = "f32",
           parameter("index") = "flat", parameter("device") = "auto", option("sketch"),
           option("stream"), option("progress"), option("timeout"),
           "Copy a (rows, dim) array to a device.")
      .def_static("from_batches", from_batches, parameter("batches"), nb::kw_only(),
                  parameter("metric") = "cosine", parameter("storage") = "f32",
                  parameter("index") = "flat", parameter("device") = "auto", option("sketch"),
                  option("stream"), option("progress"), option("timeout"),
                  "Build a corpus from an iterable of arrays, holding one at a time.")
      .def_static("adopt", adopt, parameter("arrays"), nb::kw_only(),
                  parameter("metric") = "cosine", parameter("validate") = true, option("stream"),
                  option("timeout"),
                  "Wrap float32 or float16 arrays without copying them. They must not change.")
      .def_static("load", load_corpus, parameter("path"), nb::kw_only(),
                  parameter("device") = "auto", option("mmap"), option("sketch"),
                  option("progress"), option("timeout"),
                  "Read a file that Corpus.save or a Collection wrote.")
      .def("save", save<&Corpus::save>, parameter("path"), nb::kw_only(), option("progress"),
           option("timeout"), "Save as a collection's file, with the row numbers as its ids.")
      .def_static("load_hnswlib", load_hnswlib, parameter("path"), nb::kw_only(), parameter("dim"),
                  parameter("metric"), parameter("device") = "auto", option("progress"),
                  option("timeout"), "Read an hnswlib index. Return a corpus and its rows' labels.")
      .def("save_hnswlib", save<&Corpus::save_hnswlib>, parameter("path"), nb::kw_only(),
           option("progress"), option("timeout"),
           "Write an hnswlib index whose labels are the row numbers.")
      .def("appended", appended, parameter("vectors"), nb::kw_only(), option("stream"),
           option("progress"), option("timeout"),
           "Return a corpus with more rows, which shares this one's storage.")
      .def("with_index", with_index, parameter("index"), nb::kw_only(), option("progress"),
           option("timeout"),
           "Return a corpus with another index, which shares this one's storage.")
      .def("to", copy_to, parameter("device"), nb::kw_only(), option("progress"), option("timeout"),
           "Return the same stored rows, and the same graph, on another device.")
      .def(
          "shards",
          [](const OwnedCorpus& self) { return without_gil([&] { return self->shards(); }); },
          "Return views of the storage, in row order.")
      .def(
          "memory",
          [](const OwnedCorpus& self) { return without_gil([&] { return self->memory(); }); },
          "Return the bytes that this corpus keeps alive.")
      .def_prop_ro("dim", [](const OwnedCorpus& self) { return self->dim(); })
      .def_prop_ro("metric", [](const OwnedCorpus& self) { return to_string(self->metric()); })
      .def_prop_ro("storage", [](const OwnedCorpus& self) { return to_string(self->storage()); })
      .def_prop_ro(
          "quantized", [](const OwnedCorpus& self) { return self->quantized(); },
          "The quantization's settings; None for f32 and f16.")
      .def_prop_ro("index", [](const OwnedCorpus& self) { return to_string(self->index()); })
      .def_prop_ro(
          "hnsw", [](const OwnedCorpus& self) { return self->hnsw(); },
          "The graph's settings; None for a flat index.")
      .def_prop_ro(
          "sketch", [](const OwnedCorpus& self) { return self->sketch(); },
          "The `sketch` that it was made with. `memory()` tells whether it has one.")
      .def_prop_ro("device", [](const OwnedCorpus& self) { return self->device(); })
      .def("__len__", [](const OwnedCorpus& self) { return self->size(); })
      .def("__reduce__", reduce_corpus)
      .def("__copy__", [](const OwnedCorpus& self) { return OwnedCorpus(*self, self.is_auto); })
      .def("__repr__", print_corpus);
}

}  // namespace nearfield::python
