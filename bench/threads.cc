// Prints the throughput, in single queries a second, of several threads that search one graph. This
// is in C++ because Python's threads would contend for the GIL.
//
//   nearfield_bench_threads CORPUS QUERIES DEVICE EF SECONDS THREADS...
#include <nearfield/nearfield.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <future>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

namespace {

using nearfield::Corpus;
using nearfield::MatrixView;
using Seconds = std::chrono::duration<double>;

double rate(const Corpus& corpus, const MatrixView& queries, std::size_t ef, Seconds duration,
            std::size_t threads) {
  const nearfield::SearchOptions options{.ef = ef, .method = nearfield::Method::kWalk};
  const auto start = std::chrono::steady_clock::now();
  std::atomic<std::size_t> started{0};
  const auto work = [&] {
    while (std::chrono::steady_clock::now() - start < duration) {
      corpus.search(queries.slice(started++ % queries.rows, 1), 10, options);
    }
  };
  std::vector<std::future<void>> workers(threads);
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, work);
  }
  for (auto& worker : workers) {
    worker.get();
  }
  return static_cast<double>(started) / Seconds(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const Corpus corpus = Corpus::load(arguments.at(0), {.device = arguments.at(2)});
  const Corpus asked = Corpus::load(arguments.at(1), {.device = "cpu"});
  std::vector<std::int64_t> rows(asked.size());
  std::iota(rows.begin(), rows.end(), 0);
  const MatrixView queries = asked.gather(MatrixView::of(rows)).view();
  const std::size_t ef = std::stoul(arguments.at(3));
  const Seconds duration(std::stod(arguments.at(4)));

  for (std::size_t i = 5; i < arguments.size(); ++i) {
    const std::size_t threads = std::stoul(arguments[i]);
    rate(corpus, queries, ef, duration / 2, threads);  // To warm up.
    std::cout << rate(corpus, queries, ef, duration, threads) << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
