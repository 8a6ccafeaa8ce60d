#include "nearfield/prepared.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/process.h"
#include "index/arrays/access.h"
#include "index/arrays/checks.h"
#include "index/placement/corpus_impl.h"
#include "runtime/transfer.h"

namespace nearfield::detail {

class PreparedImpl {
 public:
  PreparedImpl(const Corpus& corpus, compute::Device& device, const PrepareOptions& options)
      : device_(device), format_(Access::impl(corpus).format), options_(options) {
    const std::vector<float> ones(options.batch * format_.dim, 1.0F);
    for (std::size_t worker = 0; worker < options.workers; ++worker) {
      searchers_.push_back(corpus.searcher());
      searchers_.back().search(MatrixView::of(ones.data(), options.batch, format_.dim), options.k,
                               {.recall = options.recall});
    }
  }

  void start() {
    for (Searcher& searcher : searchers_) {
      try {
        threads_.emplace_back([this, &searcher] { work(searcher); });
      } catch (const std::system_error& error) {
        fail(ErrorCode::kOutOfMemory, "only ", threads_.size(), " of ", searchers_.size(),
             " workers could start: ", error.what());
      }
    }
  }

  [[nodiscard]] bool is_inherited() const noexcept { return generation_ != fork_generation(); }

  [[nodiscard]] std::future<Neighbors> submit(const MatrixView& queries,
                                              const SubmitOptions& options) {
    if (is_inherited()) {
      fail(ErrorCode::kDeviceError, "this pool's workers did not survive fork; prepare a new one");
    }
    index::check_vectors(queries, format_, "query");
    if (queries.rows > options_.batch) {
      refuse("there are ", queries.rows, " queries, but the pool was prepared for batches of ",
             options_.batch);
    }
    Job job = make_job(queries, options);
    std::future<Neighbors> future = job.promise.get_future();
    {
      const std::scoped_lock lock(mutex_);
      if (closed_) {
        refuse("this pool is closed");
      }
      if (jobs_.size() >= options_.queue_size) {
        fail(ErrorCode::kBusy, "the queue is full, with ", jobs_.size(), " searches waiting");
      }
      jobs_.push_back(std::move(job));
    }
    changed_.notify_one();
    return future;
  }

  void close() {
    {
      const std::scoped_lock lock(mutex_);
      closed_ = true;
    }
    changed_.notify_all();
    std::call_once(joined_, [&] {
      for (std::thread& thread : threads_) {
        thread.join();
      }
      searchers_.clear();
    });
  }

 private:
  struct Job {
    MatrixView queries{};
    compute::EventPtr produced{};
    std::promise<Neighbors> promise{};
    std::function<void()> on_ready{};
  };

  [[nodiscard]] Job make_job(const MatrixView& queries, const SubmitOptions& options) const {
    Cancellation never;
    Job job{.queries = queries, .on_ready = options.on_ready};
    const Stream producer = options.stream.value_or(Stream{});
    if (!queries.location.is_host() && queries.location == device_.location()) {
      job.produced = runtime::Call(device_, producer, never).queue().record();
      return job;
    }
    const compute::Buffer copy =
        runtime::cpu_device().allocator().allocate(runtime::dense_bytes(queries));
    runtime::pack(runtime::download(queries, producer, never), copy.host(), never);
    job.queries = MatrixView::of(copy.host(), queries.dtype, queries.rows, queries.cols);
    job.queries.owner = copy.owner();
    return job;
  }

  [[nodiscard]] std::optional<Job> next_job() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !jobs_.empty(); });
    if (jobs_.empty()) {
      return std::nullopt;
    }
    std::optional<Job> job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  [[nodiscard]] Neighbors run(Searcher& searcher, const Job& job) const {
    if (job.produced) {
      job.produced->order_before(searcher.stream());
    }
    Neighbors found = searcher.search(job.queries, options_.k, {.recall = options_.recall});
    if (!found.rows.location().is_host()) {
      Cancellation never;
      runtime::Call(device_, searcher.stream(), never).queue().finish(never);
    }
    return found;
  }

  void work(Searcher& searcher) {
    while (std::optional<Job> job = next_job()) {
      try {
        job->promise.set_value(run(searcher, *job));
      } catch (...) {
        job->promise.set_exception(std::current_exception());
      }
      try {
        if (job->on_ready) {
          job->on_ready();
        }
      } catch (...) {  // NOLINT(bugprone-empty-catch): there is no caller on this thread to tell.
      }
    }
  }

  compute::Device& device_;
  compute::RowFormat format_;
  PrepareOptions options_;
  unsigned generation_ = fork_generation();
  std::vector<Searcher> searchers_;
  std::vector<std::thread> threads_;
  std::once_flag joined_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  bool closed_ = false;
};

}  // namespace nearfield::detail

namespace nearfield {

Prepared Corpus::prepare(const PrepareOptions& options) const {
  constexpr std::size_t kMostWorkers = 256;
  if (options.batch == 0 || options.queue_size == 0) {
    refuse("batch and queue_size must be at least 1");
  }
  if (options.workers == 0 || options.workers > kMostWorkers) {
    refuse("workers is ", options.workers, ", but it must be from 1 to ", kMostWorkers);
  }
  index::check_k(options.k, options.batch);
  auto impl = std::make_unique<detail::PreparedImpl>(*this, impl_->devices.front(), options);
  detail::PreparedImpl& workers = *impl;
  // If a thread cannot start, the destructor stops those that did.
  auto prepared = detail::Access::make<Prepared>(std::move(impl));
  workers.start();
  return prepared;
}

Prepared::Prepared(std::unique_ptr<detail::PreparedImpl> impl) : impl_(std::move(impl)) {}
Prepared::Prepared(Prepared&&) noexcept = default;

Prepared& Prepared::operator=(Prepared&& other) noexcept {
  Prepared taken(std::move(other));
  std::swap(impl_, taken.impl_);
  return *this;
}

Prepared::~Prepared() {
  close();
  if (impl_ && impl_->is_inherited()) {
    // Its threads exist only in the parent, so they can be neither joined nor destroyed.
    [[maybe_unused]] const auto* abandoned = impl_.release();
  }
}

std::future<Neighbors> Prepared::submit(const MatrixView& queries, const SubmitOptions& options) {
  return impl_->submit(queries, options);
}

void Prepared::close() {
  if (impl_ && !impl_->is_inherited()) {
    impl_->close();
  }
}

}  // namespace nearfield
