// Collections whose background threads run, beside other threads and processes.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <new>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

/// Makes small writes to ids of its own, and returns what they leave.
Model write_own_records(Collection& collection, std::size_t thread) {
  Random random(thread);
  Model model;
  for (std::size_t turn = 0; turn < 60; ++turn) {
    const std::string id = std::to_string(100 * thread + random.below(25));
    const Strings ids{id, id + "b"};
    const std::size_t kind = model.records.contains(id) ? random.below(6) : 0;
    const std::size_t group = random.below(5);
    const Strings metadata(2, R"({"group":)" + std::to_string(group) + "}");
    if (kind == 5) {
      EXPECT_EQ(collection.remove({.ids = ids}), 2U);
      model.records.erase(ids[0]);
      model.records.erase(ids[1]);
    } else if (kind == 4) {
      EXPECT_EQ(collection.update(ids, metadata), 2U);
      model.records[ids[0]].group = model.records[ids[1]].group = group;
    } else {
      const Vectors vectors = random.integers(2, Model::kDim, -9, 9);
      collection.upsert(ids, vectors.view(), metadata);
      for (const std::size_t row : {0, 1}) {
        model.records[ids[row]] = {{vectors[row].begin(), vectors[row].end()}, group};
      }
    }
    EXPECT_EQ(collection.contains(id), kind != 5);
  }
  return model;
}

void expect_no_write_to_be_lost(std::size_t writer_count, bool maps) {
  const TemporaryFile file;
  std::vector<Collection> writers;
  while (writers.size() < writer_count) {
    writers.emplace_back(file.path(), modelled(maps));
  }
  const Collection follower(file.path(), following("cpu"));
  std::array<Model, 8> models;
  std::atomic<std::size_t> writing = models.size();
  std::vector<std::jthread> threads;
  threads.reserve(models.size());
  for (std::size_t thread = 0; thread < models.size(); ++thread) {
    threads.emplace_back([&, thread] {
      models[thread] = write_own_records(writers[thread % writer_count], thread);
      --writing;
    });
  }
  for (; writing > 0; std::this_thread::yield()) {
    EXPECT_EQ(follower.size() % 2, 0U);
  }
  threads.clear();
  Model all;
  for (Model& model : models) {
    all.records.merge(model.records);
  }
  for (Collection& writer : writers) {
    EXPECT_TRUE(all.matches(writer));
    writer.settle();
    EXPECT_LE(writer.info().deleted, 100U);
    EXPECT_TRUE(all.matches(writer));
  }
  EXPECT_TRUE(all.matches(follower));
  writers.clear();
  EXPECT_EQ(Collection::check(file.path()), all.records.size());
  EXPECT_TRUE(file.is_alone());
}

TEST(FileThreads, ManyThreadsOfOneWriterAgreeWithAPlainMap) {
  expect_no_write_to_be_lost(1, /*maps=*/false);
  expect_no_write_to_be_lost(1, /*maps=*/true);
}

TEST(FileThreads, ManyThreadsOfThreeWritersAgreeWithAPlainMap) {
  expect_no_write_to_be_lost(3, /*maps=*/false);
  expect_no_write_to_be_lost(3, /*maps=*/true);
}

/// Repeats a call, with pauses of so many milliseconds, until the collection is closed.
std::jthread repeat_until_closed(int pause, const std::function<void()>& call) {
  return std::jthread([=] {
    try {
      for (;; std::this_thread::sleep_for(std::chrono::milliseconds(pause))) {
        call();
      }
    } catch (const Error& error) {
      EXPECT_STREQ(error.what(), "the collection is closed");
    }
  });
}

/// Records are written in pairs, so that any whole commit has an even number of them.
void make_every_call_at_once(Collection& collection) {
  const TemporaryFile backup;
  std::atomic<std::size_t> writes{0};
  const auto write = [&] {
    Random random(++writes);
    const std::string id = std::to_string(random.below(60));
    collection.upsert({id, id + "b"}, random.vectors(2, Model::kDim).view());
  };
  const auto search = [&] {
    const Vectors origin(1, Model::kDim);
    const QueryOptions walking{.ef = 999, .method = Method::kWalk};
    EXPECT_EQ(collection.search(origin.view(), 999, walking).front().size() % 2, 0U);
    EXPECT_EQ(collection.count(R"({"seen":true})") % 2, 0U);
    EXPECT_EQ(collection.info().records % 2, 0U);
  };
  const auto back_up = [&] {
    collection.backup(backup.path());
    EXPECT_EQ(Collection::check(backup.path()) % 2, 0U);
  };
  const std::array threads{
      repeat_until_closed(0, write),
      repeat_until_closed(0, write),
      repeat_until_closed(0, write),
      repeat_until_closed(1, search),
      repeat_until_closed(5, back_up),
      repeat_until_closed(3, [&] { collection.update_where("{}", R"({"seen":true})"); }),
      repeat_until_closed(7, [&] { collection.settle(); }),
      repeat_until_closed(20, [&] { collection.compact(); }),
      repeat_until_closed(50, [&] { collection.clear(); })};
  while (writes < 600 && !::testing::Test::HasFailure()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const std::jthread closer([&] { collection.close(); });
  collection.close();
}

TEST(FileThreads, EveryKindOfCallMayRunAtOnceUntilTheCollectionCloses) {
  for (const bool maps : {false, true}) {
    const TemporaryFile file;
    Collection collection(file.path(), modelled(maps));
    make_every_call_at_once(collection);
    EXPECT_EQ(Collection::check(file.path()) % 2, 0U);
    EXPECT_TRUE(file.is_alone());
  }
  Collection in_memory(modelled());
  make_every_call_at_once(in_memory);
}

/// A process whose write number n adds a record for good, and sets six others to n. Those leave
/// the garbage that keeps its background threads compacting.
class WritingProcess {
 public:
  WritingProcess(std::filesystem::path path, std::size_t number)
      : path_(std::move(path)), number_(number) {
    start();
  }
  WritingProcess(const WritingProcess&) = delete;
  WritingProcess& operator=(const WritingProcess&) = delete;
  ~WritingProcess() {
    kill();
    munmap(acknowledged_, 2 * sizeof(Counter));
  }

  void start() {
    process_ = fork();
    if (process_ == 0) {
      alarm(300);
      write_for_ever();
    }
  }

  /// Without a limit, writers would fill the file faster than a slow build can check it.
  void allow_writes(std::size_t count) { *allowed_ = *acknowledged_ + count; }

  /// Returns false if the process has ended by itself.
  [[nodiscard]] bool await_writes(std::size_t count) {
    for (const std::size_t goal = *acknowledged_ + count; *acknowledged_ < goal;) {
      *allowed_ = std::max<std::size_t>(*allowed_, goal + 1);
      if (waitpid(process_, nullptr, WNOHANG) != 0) {
        process_ = 0;
        return false;
      }
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return true;
  }

  void kill() {
    if (process_ > 0) {
      ::kill(process_, SIGKILL);
      waitpid(std::exchange(process_, 0), nullptr, 0);
    }
  }

  /// Expects all its acknowledged writes, and at most one more. Returns its count of records.
  std::size_t expect_writes_in(const Collection& collection) {
    std::size_t last = *acknowledged_;
    last += collection.contains(ids_for(last + 1).back()) ? 1 : 0;
    for (const std::optional<Record>& record : collection.get(ids_for(last))) {
      EXPECT_EQ(record.value_or(Record{}).vector, std::vector(2, static_cast<float>(last)));
    }
    for (std::size_t write = 1; write <= last; ++write) {
      EXPECT_TRUE(collection.contains(ids_for(write).back())) << write;
    }
    *acknowledged_ = last;
    return last + 6;
  }

 private:
  using Counter = std::atomic<std::size_t>;

  [[nodiscard]] Strings ids_for(std::size_t write) const {
    Strings ids = numbered(6, 10 * number_);
    ids.push_back(std::to_string(number_) + "-" + std::to_string(write));
    return ids;
  }

  [[noreturn]] void write_for_ever() noexcept {
    hold_background_threads(false);
    Collection collection(path_, modelled(/*maps=*/number_ % 2 == 1));
    for (;; ++*acknowledged_) {
      const std::size_t write = *acknowledged_ + 1;
      while (write > *allowed_) {
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
      collection.upsert(ids_for(write), Vectors(7, 2, static_cast<float>(write)).view());
    }
  }

  std::filesystem::path path_;
  std::size_t number_;
  pid_t process_ = 0;
  Counter* acknowledged_ = new (mmap(nullptr, 2 * sizeof(Counter), PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Counter(0);
  Counter* allowed_ = new (acknowledged_ + 1) Counter(0);
};

TEST_F(Durability, FourForkedWritersThatAreKilledAmidBackgroundWorkLoseNothing) {
  // Only the children run background threads. One that ends here during a fork would leave the
  // child with a lock of AddressSanitizer's held.
  const TemporaryFile file;
  Collection(file.path(), modelled()).close();
  std::array<WritingProcess, 4> writers{
      {{file.path(), 0}, {file.path(), 1}, {file.path(), 2}, {file.path(), 3}}};
  Random random(15);
  for (std::size_t turn = 0; turn < 40; ++turn) {
    for (WritingProcess& writer : writers) {
      writer.allow_writes(50);
    }
    WritingProcess& writer = writers[turn % writers.size()];
    ASSERT_TRUE(writer.await_writes(1 + random.below(12)));
    writer.kill();
    // A write takes the commit lock, and so settles the fate of a commit that was under way.
    Collection survivor = open_writer(file.path());
    survivor.update({}, {});
    writer.expect_writes_in(survivor);
    survivor.close();
    writer.start();
  }
  for (WritingProcess& writer : writers) {
    writer.kill();
  }
  hold_background_threads(false);
  Collection survivor = open_writer(file.path());
  survivor.settle();
  std::size_t records = 0;
  for (WritingProcess& writer : writers) {
    records += writer.expect_writes_in(survivor);
  }
  const QueryOptions walking{.ef = records, .method = Method::kWalk};
  EXPECT_EQ(survivor.search(Vectors(1, 2).view(), records + 1, walking).front().size(), records);
  survivor.close();
  EXPECT_EQ(Collection::check(file.path()), records);
  EXPECT_TRUE(file.is_alone());
}

}  // namespace
}  // namespace nearfield::test
