// Small writes of several threads, which share a sync.
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

/// Makes groups at will: the first write pauses in its append until the others wait for their turn.
/// Only the thread whose turn it is changes the file, so the disk needs no lock.
class GroupCommit : public ::testing::Test {
 protected:
  static constexpr std::size_t kWrites = 5;

  GroupCommit() {
    const Step step = step_of(Write::kAdd, {}, numbered(100), random_);
    step.write(collection_);
    model_ = step.after;
    disk_.before_change = [this](const platform::FileChange& change) {
      const bool is_append = change.kind == ChangeKind::kWrite && change.offset >= 12'288;
      if (is_append && appends_++ == 0) {
        while (waiting_ + 1 < kWrites) {
          std::this_thread::yield();
        }
        // A write is out of the queue while it calls its interrupt, which it does every 25 ms.
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
        while_all_wait_();
      }
      syncs_ += change.kind == ChangeKind::kSync ? 1 : 0;
      const bool fails = is_append ? appends_ == failing_append_
                                   : change.kind == ChangeKind::kSync && syncs_ == failing_sync_;
      return fails ? Outcome::kFails : Outcome::kSucceeds;
    };
  }

  /// Each write replaces one record and adds another. Returns how many failed.
  std::size_t write_together() {
    const Vectors vectors = random_.integers(2 * kWrites, Model::kDim, -9, 9);
    const auto ids_for = [](std::size_t write) {
      return Strings{std::to_string(write), "new-" + std::to_string(write)};
    };
    std::vector<int> has_succeeded(kWrites);
    std::vector<std::jthread> threads;
    for (std::size_t write = 0; write < kWrites; ++write) {
      threads.emplace_back([&, write] {
        bool is_counted = write == 0;
        const Interrupt interrupt = [&] {
          waiting_ += std::exchange(is_counted, true) ? 0 : 1;
          if (write > 0) {
            in_waiter_();
          }
        };
        try {
          write_(ids_for(write), vectors.view().slice(2 * write, 2), {.interrupt = interrupt});
          has_succeeded[write] = 1;
        } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is counted below.
        }
      });
      while (appends_ == 0) {
        std::this_thread::yield();
      }
    }
    threads.clear();
    for (std::size_t row = 0; row < vectors.rows(); ++row) {
      if (has_succeeded[row / 2] != 0) {
        model_.records[ids_for(row / 2)[row % 2]] = {{vectors[row].begin(), vectors[row].end()}, 0};
      }
    }
    return std::ranges::count(has_succeeded, 0);
  }

  void expect_model_on_disk() {
    const std::vector<Image> images = disk_.after_crashes(random_);
    for (const Image& image : std::set(images.begin(), images.end())) {
      EXPECT_TRUE(recovers(image, model_, model_));
    }
  }

  /// Also after further writes, which take the rows and the ids of any that failed.
  void expect_model() {
    expect_model_on_disk();
    for (const Strings& ids : {numbered(3, 500), numbered(2, 50), Strings{"new-1", "0", "new-4"}}) {
      ASSERT_TRUE(model_.matches(collection_));
      for (const std::string& id : numbered(kWrites)) {
        EXPECT_EQ(collection_.contains("new-" + id), model_.records.contains("new-" + id));
      }
      const Step step = step_of(Write::kUpsert, model_, ids, random_);
      step.write(collection_);
      model_ = step.after;
    }
    EXPECT_TRUE(model_.matches(collection_));
    expect_model_on_disk();
  }

  HeldThreads held_;
  Random random_{14};
  Model model_;
  std::atomic<std::size_t> appends_{0};
  std::atomic<std::size_t> waiting_{0};
  std::size_t syncs_ = 0;
  std::size_t failing_append_ = 0;  ///< These two count from 1.
  std::size_t failing_sync_ = 0;
  std::function<void(const Strings&, const MatrixView&, const CallOptions&)> write_ =
      [this](const Strings& ids, const MatrixView& vectors, const CallOptions& call) {
        collection_.upsert(ids, vectors, Strings(2, R"({"group":0})"), {.call = call});
      };
  std::function<void()> while_all_wait_ = [] {};
  std::function<void()> in_waiter_ = [] {};
  TemporaryFile file_;
  FaultyDisk disk_{file_.folder()};
  Collection collection_{file_.path(), modelled()};
};

TEST_F(GroupCommit, WritesThatWaitShareOneSyncAndNoReadSeesThemBefore) {
  const Collection follower(file_.path(), following("cpu"));
  disk_.before_change = [&, inner = disk_.before_change](const platform::FileChange& change) {
    if (syncs_ == 0) {
      EXPECT_EQ(collection_.size() + follower.size(), 200U);
      EXPECT_FALSE(collection_.contains("new-0"));
    }
    return inner(change);
  };
  EXPECT_EQ(write_together(), 0U);
  disk_.before_change = nullptr;
  EXPECT_EQ(syncs_, 1U);
  EXPECT_TRUE(model_.matches(follower));
  expect_model();
}

TEST_F(GroupCommit, WritesWithIdsAndAFilterShareASyncAndSeeThoseBeforeThem) {
  std::atomic<std::size_t> taken{0};
  write_ = [&](const Strings& ids, const MatrixView& vectors, const CallOptions& call) {
    const std::string where = R"({"seen":{"$exists":false}})";
    const Strings seen{R"({"seen":1})"};
    if (ids[0] == "0" || ids[0] == "1") {
      taken += collection_.upsert({"9"}, vectors.slice(0, 1), seen, {.call = call, .where = where});
    } else if (ids[0] == "2") {
      taken += collection_.update({"9"}, seen, {.call = call, .where = where});
    } else if (ids[0] == "3") {
      taken += collection_.remove({.ids = Strings{"9"}, .where = where, .call = call});
    } else {
      taken += collection_.modify({.ids = Strings{"8", "9"}, .where = where, .call = call},
                                  [&](auto /*id*/, auto /*old*/) { return seen[0]; });
    }
  };
  EXPECT_EQ(write_together(), 0U);
  EXPECT_EQ(syncs_, 1U);
  EXPECT_EQ(taken, 2U);
  EXPECT_EQ(collection_.count(R"({"seen":1})"), 2U);
}

TEST_F(GroupCommit, AFailedSyncFailsEveryWriteOfItsGroupAndNoOther) {
  failing_sync_ = 1;
  const Snapshot before = collection_.snapshot();
  EXPECT_EQ(write_together(), kWrites);
  expect_model();
  EXPECT_EQ(before.size(), 100U);
}

TEST_F(GroupCommit, AfterAFailedSyncAnotherWritersCommitsAreLoadedRightly) {
  failing_sync_ = 1;
  EXPECT_EQ(write_together(), kWrites);
  Collection other = open_writer(file_.path());
  const Step step = step_of(Write::kUpsert, model_, numbered(8, 96), random_);
  step.write(other);
  model_ = step.after;
  expect_model();
}

TEST_F(GroupCommit, AFailedAppendFailsOnlyItsOwnWrite) {
  failing_append_ = 3;
  EXPECT_EQ(write_together(), 1U);
  expect_model();
}

TEST_F(GroupCommit, AFailedAppendDoesNotHideThatTheSyncOfEarlierOnesFails) {
  failing_append_ = 3;
  failing_sync_ = 1;
  EXPECT_EQ(write_together(), 3U);
  expect_model();
}

TEST_F(GroupCommit, AGroupIsSyncedEvenIfTheWritesThatItWaitsForTimeOut) {
  // The first write's turn ends soon after this, while the others are calling their interrupts.
  std::atomic<bool> has_appended{false};
  while_all_wait_ = [&] { has_appended = true; };
  in_waiter_ = [&] {
    while (!has_appended) {
      std::this_thread::yield();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    fail(ErrorCode::kTimeout, "it waited for too long");
  };
  EXPECT_EQ(write_together(), kWrites - 1);
  open_writer(file_.path()).update({}, {}, {.call = {.timeout = Timeout(60)}});
  expect_model();
}

TEST_F(GroupCommit, ClosingSyncsTheOpenGroupAndRefusesTheWritesThatWait) {
  std::atomic<bool> is_closed{false};
  std::jthread closer;
  while_all_wait_ = [&] {
    closer = std::jthread([&] {
      collection_.close();
      is_closed = true;
    });
  };
  in_waiter_ = [&] {
    while (!is_closed) {
      std::this_thread::yield();
    }
  };
  EXPECT_EQ(write_together(), kWrites - 1);
  closer.join();
  expect_model_on_disk();
}

}  // namespace
}  // namespace nearfield::test
