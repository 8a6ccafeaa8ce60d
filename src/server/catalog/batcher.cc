// Nothing here waits for a batch to fill. A worker takes whatever has arrived, so batches grow just
// as far as the load makes them.
#include "server/catalog/batcher.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <list>
#include <mutex>
#include <span>
#include <thread>
#include <tuple>
#include <utility>

#include "nearfield/error.h"

namespace nearfield::server {

struct Waiter {
  NearestSearch search;
  Batcher::Done done;
  Batcher::Outcome outcome{};
};

namespace {

using BatchClock = std::chrono::steady_clock;

/// With two batches at a time, the host prepares one while the device searches for the other.
constexpr std::size_t kBatchesAtOnce = 2;
/// A batch that has run for longer no longer counts, so that slow searches do not hold up the rest.
constexpr std::chrono::milliseconds kSlowBatch{5};
constexpr std::size_t kMostBatchWorkers = 16;
constexpr std::chrono::seconds kIdleBatchWorkerLife{10};
/// Bounds a batch's memory and time.
constexpr std::size_t kMostHitsInBatch = std::size_t{1} << 16;

/// What the searches of one batch have in common.
auto settings_of(const NearestSearch& search) {
  return std::tuple(std::string_view(search.field), search.vector.size(), search.k, search.ef,
                    search.exact, search.with_metadata, search.with_vectors);
}

std::vector<Hits> search_together(const Collection& collection, std::span<const Waiter> batch) {
  const NearestSearch& first = batch.front().search;
  QueryOptions options{.ef = first.ef, .exact = first.exact, .with_vectors = first.with_vectors};
  if (!first.with_metadata) {
    options.keys.emplace();
  }
  std::vector<float> vectors;
  vectors.reserve(batch.size() * first.vector.size());
  options.where.reserve(batch.size());
  for (const Waiter& waiter : batch) {
    vectors.insert(vectors.end(), waiter.search.vector.begin(), waiter.search.vector.end());
    options.where.push_back(waiter.search.where);
  }
  const MatrixView queries = MatrixView::of(vectors.data(), batch.size(), first.vector.size());
  return collection.search({.target = queries, .field = first.field}, first.k, options);
}

/// Gives each waiter its outcome. A refused batch is split, until the bad search is alone.
void find_outcomes(const Collection& collection, std::span<Waiter> batch) noexcept {
  try {
    std::vector<Hits> found = search_together(collection, batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      batch[i].outcome = [hits = std::move(found[i])]() mutable { return std::move(hits); };
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kInvalidArgument && batch.size() > 1) {
      find_outcomes(collection, batch.first(batch.size() / 2));
      find_outcomes(collection, batch.subspan(batch.size() / 2));
      return;
    }
    for (Waiter& waiter : batch) {
      waiter.outcome = [error]() -> Hits { throw error; };
    }
  } catch (...) {
    for (Waiter& waiter : batch) {
      waiter.outcome = [error = std::current_exception()]() -> Hits {
        std::rethrow_exception(error);
      };
    }
  }
}

}  // namespace

/// Its workers share it, since a `done` that they destroy may hold the Batcher's last owner.
class Batcher::Impl : public std::enable_shared_from_this<Impl> {
 public:
  explicit Impl(const Collection& collection) : collection_(collection) {}

  void submit(Waiter waiter) {
    const std::scoped_lock lock(mutex_);
    const auto batch = std::ranges::find_if(waiting_, [&](const Batch& other) {
      return settings_of(other.front().search) == settings_of(waiter.search) &&
             other.size() < kMostHitsInBatch / std::max<std::size_t>(waiter.search.k, 1);
    });
    if (batch != waiting_.end()) {
      batch->push_back(std::move(waiter));
      return;
    }
    // Each waiting batch has a worker, up to their limit.
    if (workers_ < std::min(running_.size() + waiting_.size() + 1, kMostBatchWorkers)) {
      std::thread([self = shared_from_this()] { self->work(); }).detach();
      ++workers_;
    }
    Batch first;
    first.push_back(std::move(waiter));
    waiting_.push_back(std::move(first));
    changed_.notify_one();
  }

  void close() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    while (!waiting_.empty()) {
      run_oldest(lock);
    }
    changed_.notify_all();
    changed_.wait(lock, [&] { return running_.empty(); });
  }

 private:
  using Batch = std::vector<Waiter>;

  void work() {
    std::unique_lock lock(mutex_);
    const auto has_news = [&] { return is_closed_ || !waiting_.empty(); };
    while (changed_.wait_for(lock, kIdleBatchWorkerLife, has_news) && !is_closed_) {
      if (const BatchClock::time_point start = next_start(); BatchClock::now() < start) {
        changed_.wait_until(lock, start);
      } else {
        run_oldest(lock);
      }
    }
    --workers_;
  }

  /// When the next batch may start, unless one ends before.
  [[nodiscard]] BatchClock::time_point next_start() const {
    return running_.size() < kBatchesAtOnce
               ? BatchClock::time_point::min()
               : *std::prev(running_.end(), kBatchesAtOnce) + kSlowBatch;
  }

  void run_oldest(std::unique_lock<std::mutex>& lock) {
    Batch batch = std::move(waiting_.front());
    waiting_.pop_front();
    const auto start = running_.insert(running_.end(), BatchClock::now());
    lock.unlock();
    find_outcomes(collection_, batch);
    lock.lock();
    running_.erase(start);
    // Another worker may start the next batch while this one hands out the hits.
    if (is_closed_) {
      changed_.notify_all();
    } else if (!waiting_.empty()) {
      changed_.notify_one();
    }
    lock.unlock();
    for (Waiter& waiter : batch) {
      waiter.done(std::move(waiter.outcome));
    }
    batch.clear();
    lock.lock();
  }

  const Collection& collection_;
  std::mutex mutex_;  ///< Guards the rest.
  std::condition_variable changed_;
  std::list<Batch> waiting_;                   ///< Oldest first.
  std::list<BatchClock::time_point> running_;  ///< When each started, oldest first.
  std::size_t workers_ = 0;
  bool is_closed_ = false;
};

Batcher::Batcher(const Collection& collection) : impl_(std::make_shared<Impl>(collection)) {}

Batcher::~Batcher() { impl_->close(); }

void Batcher::submit(NearestSearch search, Done done) {
  impl_->submit({std::move(search), std::move(done)});
}

}  // namespace nearfield::server
