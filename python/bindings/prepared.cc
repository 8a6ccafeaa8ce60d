// The C++ half of Prepared. python/nearfield/_prepared.py has the futures.

#include <cstdint>
#include <future>
#include <span>
#include <utility>

#include "arguments.h"
#include "base/platform/process.h"
#include "call.h"
#include "module.h"
#include "results.h"

namespace nearfield::python {
namespace {

struct Pool {
  Owned<Prepared> prepared;
  std::size_t dim = 0;
};

struct Submission {
  std::future<Neighbors> future;
  Shape queries;
};

/// Workers announce results through a pipe, so that they never wait for the GIL.
void announce(int pipe, std::uint64_t ticket) noexcept {
  platform::write_to_pipe(pipe, std::as_bytes(std::span(&ticket, 1)));
}

Submission submit(Pool& self, nb::handle queries, nb::handle stream, int pipe,
                  std::uint64_t ticket) {
  Call call(stream);
  Input input = call.queries(queries, self.dim);
  const SubmitOptions options{.stream = call.stream(),
                              .on_ready = [pipe, ticket] { announce(pipe, ticket); }};
  return {.future = without_gil([&] { return self.prepared->submit(input.view, options); }),
          .queries = std::move(input.shape)};
}

hint::Result<"nearfield.Prepared"> prepare(const OwnedCorpus& corpus, hint::Int batch, hint::Int k,
                                           hint::Int workers, hint::Int queue_size,
                                           hint::Float recall) {
  const PrepareOptions options{.batch = to_count(batch, "batch"),
                               .k = to_count(k, "k"),
                               .workers = to_count(workers, "workers"),
                               .queue_size = to_count(queue_size, "queue_size"),
                               .recall = to_recall(recall)};
  Pool pool{.prepared = Owned(without_gil([&] { return corpus->prepare(options); })),
            .dim = corpus->cols()};
  return nb::module_::import_("nearfield._prepared")
      .attr("Prepared")(std::move(pool), options.batch, options.k, options.workers);
}

}  // namespace

void bind_prepared(nb::module_& module, CorpusClass& corpus) {
  final_class<Submission>(module, "Submission", "A search that was queued in a Pool.")
      .def("take", [](Submission& self) { return to_python(self.future.get(), self.queries); });
  final_class<Pool>(module, "Pool", "The worker threads behind a Prepared.")
      .def("submit", submit, parameter("queries"), parameter("stream"), nb::arg("pipe"),
           nb::arg("ticket"))
      .def("close", [](Pool& self) { without_gil([&] { self.prepared->close(); }); });

  const PrepareOptions defaults;
  corpus.def("prepare", prepare, parameter("batch") = defaults.batch, parameter("k") = defaults.k,
             parameter("workers") = defaults.workers, nb::kw_only(),
             parameter("queue_size") = defaults.queue_size, option("recall"),
             "Start a pool of workers for searches of up to `batch` queries.");
}

}  // namespace nearfield::python
