// One file with several writers, readers and programs that copy it.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <list>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "support/errors.h"
#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

TEST_F(Durability, TwoWritersAndAFollowerAgreeWithAPlainMap) {
  hold_background_threads(false);
  const TemporaryFile file;
  std::array writers{Collection(file.path(), modelled()), open_writer(file.path())};
  const Collection follower(file.path(), following("cpu"));
  Collection reader = open_reader(file.path());
  const std::vector<Step> first_steps = workload();
  Random random(11);
  Model model;
  Model readers_model;
  for (std::size_t turn = 0; turn < 500; ++turn) {
    SCOPED_TRACE(turn);
    const Step step =
        turn < first_steps.size() ? first_steps[turn] : random_step(model, 300, 30, random);
    step.write(writers[random.below(2)]);
    model = step.after;
    // Those that are not looked at fall behind, by commits and by whole files.
    switch (random.below(8)) {
      case 0:
        ASSERT_TRUE(model.matches(writers[random.below(2)]));
        break;
      case 1:
        writers[random.below(2)] = open_writer(file.path());
        break;
      case 2:
        ASSERT_TRUE(readers_model.matches(reader));
        reader.refresh();
        readers_model = model;
        break;
      case 3:
      case 4:
        ASSERT_TRUE(model.matches(follower));
        break;
      default:
        break;
    }
  }
  EXPECT_EQ(Collection::check(file.path()), model.records.size());
  EXPECT_TRUE(file.is_alone());
}

TEST_F(Durability, AWriteInProgressHoldsUpWritersButNoReader) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  FaultyDisk disk(file.folder());
  Collection first(file.path(), modelled());
  Collection second = open_writer(file.path());
  const Collection follower(file.path(), following("cpu"));
  std::size_t syncs = 0;
  disk.before_change = [&](const platform::FileChange& change) {
    if (change.kind == ChangeKind::kSync && syncs++ == 0) {
      EXPECT_ERROR(second.add({"b"}, row.view(), {}, {.timeout = Timeout(0.02)}),
                   .code = ErrorCode::kTimeout);
      EXPECT_EQ(second.size() + follower.size() + open_reader(file.path()).size(), 0U);
    }
    return Outcome::kSucceeds;
  };
  first.add({"a"}, row.view());
  EXPECT_GT(syncs, 0U);
  disk.before_change = nullptr;
  EXPECT_ERROR(second.add({"a"}, row.view()), .says = {"\"a\"", "upsert"}, .row = 0);
  second.add({"b"}, row.view());
  EXPECT_EQ(follower.size(), 2U);
}

TEST_F(Durability, AnExclusiveWriterIsAloneEvenAfterItReplacesItsFile) {
  const TemporaryFile file;
  Collection shared(file.path(), modelled());
  EXPECT_ERROR(Collection(file.path(), exclusively("cpu")), .code = ErrorCode::kBusy);
  shared.close();
  Collection alone(file.path(), exclusively("cpu"));
  for (std::size_t turn = 0; turn < 2; ++turn) {
    alone.add({"a"}, Vectors(1, 2).view());
    EXPECT_ERROR(open_writer(file.path()), .code = ErrorCode::kBusy);
    EXPECT_EQ(open_reader(file.path()).size(), 1U);
    alone.clear();
  }
  alone.close();
  EXPECT_EQ(open_writer(file.path()).size(), 0U);
}

TEST_F(Durability, AWriterNeverWritesIntoAnotherCollectionOrIntoNothing) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  Collection collection(file.path(), modelled());
  collection.add({"a"}, row.view());
  collection.backup(file.path("-backup"));
  std::filesystem::rename(file.path(), file.path("-moved"));
  EXPECT_ERROR(collection.add({"b"}, row.view()), .code = ErrorCode::kStorageError);
  EXPECT_FALSE(std::filesystem::exists(file.path()));

  std::filesystem::rename(file.path("-backup"), file.path());
  const std::string backup = file.read();
  EXPECT_ERROR(collection.add({"b"}, row.view()), .code = ErrorCode::kStorageError);
  EXPECT_ERROR(collection.clear(), .code = ErrorCode::kStorageError);
  collection.close();
  EXPECT_TRUE(file.read() == backup);
  EXPECT_EQ(Collection::check(file.path("-moved")), 1U);
}

TEST_F(Durability, AWriterNoticesAnEarlierCopyThatOverwritesItsFile) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  Collection collection(file.path(), modelled());
  collection.add({"a"}, row.view());
  const std::string earlier = file.read();
  collection.add({"b"}, row.view());
  file.write(earlier);
  EXPECT_ERROR(collection.add({"c"}, row.view()), .code = ErrorCode::kStorageError);
  collection.close();
  EXPECT_TRUE(file.read() == earlier);
}

TEST_F(Durability, NeitherABackupNorARestoreOverwritesAnotherKindOfFile) {
  const TemporaryFile file;
  const Collection collection(modelled());
  collection.backup(file.path("-backup"));
  file.write("a letter");
  EXPECT_ERROR(collection.backup(file.path()), .code = ErrorCode::kStorageError);
  EXPECT_ERROR(Collection::restore(file.path("-backup"), file.path()),
               .code = ErrorCode::kStorageError);
  EXPECT_EQ(file.read(), "a letter");
}

/// A program that copies a file, a part at a time.
struct Copier {
  platform::File file;
  std::size_t stride;
  std::uint64_t limit;  ///< `tar` stops at the size that it saw first, and `cp` at the end.
  std::size_t first_step;
  std::string bytes{};

  /// Returns false once the copy is complete.
  bool advance() {
    std::string part(std::min<std::uint64_t>(stride, limit - bytes.size()), '\0');
    part.resize(file.read(bytes.size(), std::as_writable_bytes(std::span(part))));
    bytes += part;
    return part.size() == stride;
  }
};

TEST_F(Durability, ACopyTakenDuringWritesIsAWholeCommitOrIsRefusedAsCutShort) {
  const std::vector<Step> steps = workload();
  const TemporaryFile file;
  FaultyDisk disk(file.folder());
  Collection collection(file.path(), modelled());
  std::size_t done = 0;
  std::size_t whole = 0;
  const auto is_finished = [&](Copier& copier) {
    if (copier.advance()) {
      return false;
    }
    const TemporaryFile copy;
    copy.write(copier.bytes);
    try {
      const Collection opened = open_reader(copy.path());
      std::size_t step = copier.first_step;
      while (step <= done && !model_after(steps, step).matches(opened)) {
        ++step;
      }
      EXPECT_TRUE(model_after(steps, step).matches(opened)) << "after " << done << " writes";
      ++whole;
    } catch (const Error& error) {
      EXPECT_NE(copier.limit, UINT64_MAX) << error.what();
      EXPECT_NE(std::string(error.what()).find("cut short"), std::string::npos) << error.what();
    }
    return true;
  };
  std::list<Copier> copiers;
  disk.before_change = [&](const auto& /*change*/) {
    for (const std::size_t stride : {2'000, 12'288, 1'000'000}) {
      for (const std::uint64_t limit : {std::filesystem::file_size(file.path()), UINT64_MAX}) {
        copiers.push_back({platform::File::open(file.path(), platform::File::Access::kRead).value(),
                           stride, limit, done});
      }
    }
    copiers.remove_if(is_finished);
    const Collection reader = open_reader(file.path());
    EXPECT_TRUE(model_after(steps, done).matches(reader) || steps[done].after.matches(reader));
    return Outcome::kSucceeds;
  };
  for (; done < steps.size(); ++done) {
    steps[done].write(collection);
  }
  disk.before_change = nullptr;
  EXPECT_GT(whole, 200U);
}

constexpr std::size_t kWritingThreads = 4;
constexpr std::size_t kWritesPerThread = 25;

/// Each write adds a record for good, and replaces its thread's counter, which makes garbage.
void write_in_turns(Collection& collection, std::size_t thread) {
  const std::string name = std::to_string(thread);
  for (std::size_t turn = 1; turn <= kWritesPerThread; ++turn) {
    collection.upsert({name, name + "-" + std::to_string(turn)},
                      Vectors(2, 1, static_cast<float>(turn)).view(),
                      {R"({"counter":true})", "{}"});
    if (turn % 10 == thread) {
      collection.compact();
    }
  }
}

/// In a whole commit, the counters add up to the number of other records. Returns that number.
std::size_t count_writes(const Collection& collection) {
  const Hits hits = collection.search(Vectors(1, 1).view(), 999, {.exact = true}).front();
  std::size_t counted = 0;
  std::size_t others = 0;
  for (const Hit& hit : hits) {
    hit.metadata == "{}" ? ++others : counted += static_cast<std::size_t>(hit.score);
  }
  EXPECT_EQ(counted, others);
  return others;
}

void write_and_read_in_threads(std::size_t writer_count) {
  const TemporaryFile file;
  std::vector<Collection> writers;
  while (writers.size() < writer_count) {
    writers.emplace_back(file.path(), modelled());
  }
  const Collection follower(file.path(), following("cpu"));
  Collection reader = open_reader(file.path());
  std::atomic<std::size_t> writing = kWritingThreads;
  std::vector<std::jthread> threads;
  const auto keep_reading = [&](auto count) {
    threads.emplace_back([&writing, count] {
      for (std::size_t seen = 0; writing > 0; std::this_thread::yield()) {
        const std::size_t now = count();
        EXPECT_GE(now, std::exchange(seen, now));
      }
    });
  };
  keep_reading([&] { return count_writes(writers.back()); });
  keep_reading([&] { return count_writes(follower); });
  keep_reading([&] { return count_writes(follower); });
  keep_reading([&] { return count_writes(open_reader(file.path())); });
  keep_reading([&] {
    reader.refresh();
    return count_writes(reader);
  });
  for (std::size_t thread = 0; thread < kWritingThreads; ++thread) {
    threads.emplace_back([&, thread] {
      write_in_turns(writers[thread % writers.size()], thread);
      const std::string last = std::to_string(thread) + "-" + std::to_string(kWritesPerThread);
      EXPECT_TRUE(follower.contains(last));
      EXPECT_TRUE(writers.front().contains(last) && writers.back().contains(last));
      --writing;
    });
  }
  threads.clear();
  EXPECT_EQ(count_writes(open_reader(file.path())), kWritingThreads * kWritesPerThread);
  EXPECT_EQ(Collection::check(file.path()), kWritingThreads * (kWritesPerThread + 1));
}

TEST(FileThreads, ReadersSeeWholeCommitsOfThreadsThatShareAWriter) { write_and_read_in_threads(1); }

TEST(FileThreads, ReadersSeeWholeCommitsOfTwoWritersAndNoneIsLost) { write_and_read_in_threads(2); }

TEST(FileThreads, WritersThatCreateOneFileAtOnceAllWriteToIt) {
  for (std::size_t turn = 0; turn < 5; ++turn) {
    const TemporaryFile file;
    std::vector<std::jthread> threads;
    for (const std::string& id : numbered(kWritingThreads)) {
      threads.emplace_back([&, id] {
        EXPECT_NO_THROW(Collection(file.path(), modelled()).add({id}, Vectors(1, 2).view()));
      });
    }
    threads.clear();
    EXPECT_EQ(Collection::check(file.path()), kWritingThreads);
    EXPECT_TRUE(file.is_alone());
  }
}

}  // namespace
}  // namespace nearfield::test
