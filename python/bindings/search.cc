// The calls that read a corpus, and Searcher, which shares their arguments.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "arguments.h"
#include "base/errors.h"
#include "call.h"
#include "device_array.h"
#include "module.h"
#include "results.h"

namespace nearfield::python {
namespace {

/// Python's Searcher.
struct GuardedSearcher {
  nb::object stream;  ///< A stream object may destroy its stream, so it must outlive the searcher.
  Owned<Searcher> searcher;
  std::size_t dim = 0;
  bool in_use = false;  ///< Guarded by the GIL.

  /// Runs `function` without the GIL. Sharing a searcher between threads must not corrupt it.
  template <class Function>
  auto use(const Function& function) {
    const std::scoped_lock claim(*this);
    return without_gil(function);
  }

  void lock() {
    if (std::exchange(in_use, true)) {
      fail(ErrorCode::kBusy, "this Searcher is in use by another thread; give each thread its own");
    }
  }
  void unlock() noexcept { in_use = false; }
};

/// The keyword arguments that search, neighbors, within and recall have in common.
struct SearchArguments {
  nb::handle allow, exclude, threshold, ef, recall, exact, method, output, out, timeout;

  SearchOptions read(Call& call) const {
    return {.allow = call.filter(allow, "allow"),
            .exclude = call.filter(exclude, "exclude"),
            .threshold = to_threshold(threshold),
            .ef = to_ef(ef),
            .recall = to_recall(recall),
            .exact = to_flag(exact, "exact"),
            .method = to_method(method),
            .output = to_output(output),
            .out = out_neighbors(out),
            .stream = call.stream(),
            .timeout = to_timeout(timeout),
            .interrupt = check_signals};
  }
};

// What differs between Corpus.search and Searcher.search.
std::size_t dim_of(const OwnedCorpus& self) { return self->cols(); }
std::size_t dim_of(const GuardedSearcher& self) { return self.dim; }
DefaultStream stream_of(const OwnedCorpus& /*self*/) { return {}; }
DefaultStream stream_of(const GuardedSearcher& self) {
  return {.stream = self.searcher->stream(), .is_chosen_by_user = !self.stream.is_none()};
}

Neighbors run(const OwnedCorpus& self, const MatrixView& queries, std::size_t k,
              const SearchOptions& options) {
  return without_gil([&] { return self->search(queries, k, options); });
}

Neighbors run(GuardedSearcher& self, const MatrixView& queries, std::size_t k,
              const SearchOptions& options) {
  return self.use([&] { return self.searcher->search(queries, k, options); });
}

template <class Self>
hint::Neighbors search(Self& self, nb::handle queries, hint::Int k, nb::handle allow,
                       nb::handle exclude, hint::Float threshold, hint::Int ef, hint::Float recall,
                       hint::Bool exact, hint::Str method, hint::Str output, hint::Out out,
                       nb::handle stream, hint::Seconds timeout) {
  Call call(stream, stream_of(self));
  Input input = call.queries(queries, dim_of(self));
  const SearchArguments arguments{allow, exclude, threshold, ef,  recall,
                                  exact, method,  output,    out, timeout};
  return to_python(run(self, input.view, to_count(k, "k"), arguments.read(call)),
                   std::move(input.shape), out);
}

template <class Self>
void def_search(nb::class_<Self>& type, const char* doc) {
  type.def("search", search<Self>, parameter("queries"), parameter("k") = 10, nb::kw_only(),
           option("allow"), option("exclude"), option("threshold"), option("ef"), option("recall"),
           parameter("exact") = false, option("method"), option("output"), option("out"),
           option("stream"), option("timeout"), doc);
}

hint::Neighbors neighbors(const OwnedCorpus& self, hint::Int k, nb::handle rows, nb::handle allow,
                          nb::handle exclude, hint::Float threshold, hint::Int ef,
                          hint::Float recall, hint::Bool exact, hint::Str method, hint::Str output,
                          hint::Out out, nb::handle stream, hint::Progress progress,
                          hint::Seconds timeout) {
  Call call(stream);
  const std::size_t count = to_count(k, "k");
  Input input = rows.is_none() ? Input{.shape = {self->size()}} : call.row_numbers(rows);
  const auto chosen = rows.is_none() ? std::nullopt : std::optional(input.view);
  SearchOptions options =
      SearchArguments{allow, exclude, threshold, ef, recall, exact, method, output, out, timeout}
          .read(call);
  options.progress = call.progress(progress);
  return to_python(without_gil([&] { return self->neighbors(count, chosen, options); }),
                   std::move(input.shape), out);
}

Matches within(const OwnedCorpus& self, nb::handle queries, hint::Float threshold, nb::handle allow,
               nb::handle exclude, hint::Int ef, hint::Float recall, hint::Bool exact,
               hint::Str method, hint::Str output, nb::handle stream, hint::Seconds timeout) {
  Call call(stream);
  const Input input = call.queries(queries, self->cols());
  const auto bound = static_cast<float>(to_number(threshold, "threshold"));
  const nb::handle none = Py_None;
  const SearchOptions options =
      SearchArguments{allow, exclude, none, ef, recall, exact, method, output, none, timeout}.read(
          call);
  return without_gil([&] { return self->within(input.view, bound, options); });
}

double measure_recall(const OwnedCorpus& self, nb::handle queries, hint::Int k, nb::handle allow,
                      nb::handle exclude, hint::Float threshold, hint::Int ef, hint::Float recall,
                      hint::Bool exact, hint::Str method, nb::handle stream,
                      hint::Seconds timeout) {
  Call call(stream);
  const auto given =
      queries.is_none() ? std::nullopt : std::optional(call.queries(queries, self->cols()).view);
  const std::size_t count = to_count(k, "k");
  const nb::handle none = Py_None;
  const SearchOptions options =
      SearchArguments{allow, exclude, threshold, ef, recall, exact, method, none, none, timeout}
          .read(call);
  return without_gil([&] { return self->recall(given, count, options); });
}

/// Another library's device array cannot make its consumers wait for this call, so a DeviceArray
/// over the same memory is returned in its place.
nb::object filled(const Array<float>& array, const Shape& shape, nb::handle out) {
  const bool return_out =
      !out.is_none() && (array.location().is_host() || nb::isinstance<DeviceArray>(out));
  return return_out ? nb::borrow(out) : to_python(array, shape);
}

hint::Any scores(const OwnedCorpus& self, nb::handle queries, hint::Str output, nb::handle out,
                 nb::handle stream, hint::Seconds timeout) {
  Call call(stream);
  const Input input = call.queries(queries, self->cols());
  const Shape shape = extended(input.shape, self->size());
  const auto target = call.out(out, shape);
  const ScoresOptions options{.output = to_output(output),
                              .out = target ? &*target : nullptr,
                              .stream = call.stream(),
                              .timeout = to_timeout(timeout),
                              .interrupt = check_signals};
  return filled(without_gil([&] { return self->scores(input.view, options); }), shape, out);
}

hint::Any gather(const OwnedCorpus& self, nb::handle rows, hint::Bool normalize, hint::Str output,
                 nb::handle out, nb::handle stream, hint::Seconds timeout) {
  Call call(stream);
  const Input input = call.row_numbers(rows);
  const Shape shape = extended(input.shape, self->cols());
  const auto target = call.out(out, shape);
  const GatherOptions options{.normalize = to_flag(normalize, "normalize"),
                              .output = to_output(output),
                              .out = target ? &*target : nullptr,
                              .stream = call.stream(),
                              .interrupt = check_signals,
                              .timeout = to_timeout(timeout)};
  if (self->metric() == Metric::kHamming) {
    return to_python(without_gil([&] { return self->gather_bits(input.view, options); }), shape);
  }
  return filled(without_gil([&] { return self->gather(input.view, options); }), shape, out);
}

GuardedSearcher make_searcher(const OwnedCorpus& self, nb::handle stream,
                              hint::Argument<"ScanConfig"> config) {
  SearcherOptions options{.stream = to_stream(stream)};
  if (!config.is_none() && !nb::try_cast(config, options.config)) {
    refuse_argument("config", config, "a ScanConfig");
  }
  return {.stream = nb::borrow(stream),
          .searcher = Owned(without_gil([&] { return self->searcher(options); })),
          .dim = self->cols()};
}

Measurement measure(GuardedSearcher& self, nb::handle queries, hint::Int k, hint::Int repeats,
                    hint::Seconds timeout) {
  Call call(nb::none(), stream_of(self));
  const Input input = call.queries(queries, self.dim);
  const std::size_t count = to_count(k, "k");
  const MeasureOptions options{.repeats = to_count(repeats, "repeats"),
                               .interrupt = check_signals,
                               .timeout = to_timeout(timeout)};
  return self.use([&] { return self.searcher->measure(input.view, count, options); });
}

std::vector<Trial> tune(GuardedSearcher& self, hint::Int k, hint::Seconds timeout) {
  const TuneOptions options{.interrupt = check_signals, .timeout = to_timeout(timeout)};
  const std::size_t count = to_count(k, "k");
  return self.use([&] { return self.searcher->tune(count, options); });
}

void bind_searcher(nb::module_& module) {
  using Self = GuardedSearcher;
  auto type =
      final_class<Self>(module, "Searcher", "A stream and a workspace, for one thread at a time.");
  def_search(type,
             "Search as Corpus.search does, on this searcher's stream unless another is given.");
  type.def("measure", measure, parameter("queries"), parameter("k") = 10, nb::kw_only(),
           parameter("repeats") = 20, option("timeout"),
           "Time a search, report on its kernels and name its bottleneck.")
      .def("tune", tune, parameter("k") = 10, nb::kw_only(), option("timeout"),
           "Time each ScanConfig and keep the fastest. Return the trials, fastest first.")
      .def(
          "memory", [](Self& self) { return self.use([&] { return self.searcher->memory(); }); },
          "Return the bytes of the workspace.")
      .def_prop_ro("config",
                   [](Self& self) { return self.use([&] { return self.searcher->config(); }); })
      .def_prop_ro(
          "stream",
          [](const Self& self) {
            return reinterpret_cast<std::uintptr_t>(self.searcher->stream().handle);
          },
          "The stream's handle: 0 for the default stream, and on the CPU.")
      .def("__repr__", [](const Self& self) {
        return concat("<Searcher on stream ", self.searcher->stream().handle, ">");
      });
}

}  // namespace

void bind_search(nb::module_& module, CorpusClass& corpus) {
  bind_searcher(module);
  def_search(corpus, "Find the k best rows for one query, or for each of a batch.");
  corpus
      .def("neighbors", neighbors, parameter("k") = 10, nb::kw_only(), option("rows"),
           option("allow"), option("exclude"), option("threshold"), option("ef"), option("recall"),
           parameter("exact") = false, option("method"), option("output"), option("out"),
           option("stream"), option("progress"), option("timeout"),
           "Find the k best neighbours of the corpus's own rows, excluding each row itself.")
      .def("within", within, parameter("queries"), parameter("threshold"), nb::kw_only(),
           option("allow"), option("exclude"), option("ef"), option("recall"),
           parameter("exact") = false, option("method"), option("output"), option("stream"),
           option("timeout"), "Find every row that scores at least as well as the threshold.")
      .def("recall", measure_recall, option("queries"), parameter("k") = 10, nb::kw_only(),
           option("allow"), option("exclude"), option("threshold"), option("ef"), option("recall"),
           parameter("exact") = false, option("method"), option("stream"), option("timeout"),
           "Return the fraction of an exact search's results that this search finds.")
      .def("scores", scores, parameter("queries"), nb::kw_only(), option("output"), option("out"),
           option("stream"), option("timeout"), "Score every row for every query.")
      .def("gather", gather, parameter("rows"), nb::kw_only(), parameter("normalize") = false,
           option("output"), option("out"), option("stream"), option("timeout"),
           "Return the stored rows as float32, for row numbers in any shape. Row -1 gives zeros.")
      .def("searcher", make_searcher, option("stream"), option("config"),
           "Make a Searcher, with a stream of its own unless one is given.");
}

}  // namespace nearfield::python
