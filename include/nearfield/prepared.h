#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "nearfield/array.h"
#include "nearfield/matrix_view.h"
#include "nearfield/search.h"
#include "nearfield/types.h"

namespace nearfield {

namespace detail {
class PreparedImpl;
}  // namespace detail

struct PrepareOptions {
  std::size_t batch = 64;  ///< The most queries in one submission.
  std::size_t k = 10;
  std::size_t workers = 4;
  std::size_t queue_size = 64;     ///< Submissions that may wait for a worker.
  std::optional<double> recall{};  ///< SearchOptions::recall, for every search.
};

struct SubmitOptions {
  /// The stream that produces device queries.
  std::optional<Stream> stream{};
  /// Called on a worker thread once the future is ready. Its exceptions are ignored. The callback
  /// must not close the pool.
  std::function<void()> on_ready{};
};

/// A pool of threads, each with a warm Searcher, for searches of one shape. Thread-safe.
class Prepared {
 public:
  Prepared(Prepared&&) noexcept;
  Prepared& operator=(Prepared&&) noexcept;
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  /// Closes the pool.
  ~Prepared();

  /// Queues a search and returns at once. Host queries are copied; device queries must not change
  /// until the future is ready, which is when the results are complete. Throws kBusy if the queue
  /// is full and kInvalidArgument for a wrong shape; other errors arrive through the future.
  [[nodiscard]] std::future<Neighbors> submit(const MatrixView& queries,
                                              const SubmitOptions& options = {});

  /// Finishes what was submitted and stops the workers. Later submissions are refused.
  void close();

 private:
  friend detail::Access;
  explicit Prepared(std::unique_ptr<detail::PreparedImpl> impl);

  std::unique_ptr<detail::PreparedImpl> impl_;
};

}  // namespace nearfield
