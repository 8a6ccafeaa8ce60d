// Collections on disks and devices that fail, in a process that lives on.
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/devices.h"
#include "runtime/registry.h"
#include "support/errors.h"
#include "support/faulty_device.h"
#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

/// The workload, on a disk that fails `length` changes in a row, or fewer if a call throws first.
class FailingRun {
 public:
  FailingRun(std::size_t first, std::size_t length, bool maps)
      : random_(first), lasts_(length > 1), maps_(maps) {
    disk_.before_change = [this, first, length](const platform::FileChange& change) {
      const std::size_t number = changes_++;
      if (number < first || number - first >= length) {
        return Outcome::kSucceeds;
      }
      failed_.insert(change.kind);
      is_durability_in_doubt_ = true;
      return Outcome::kFails;
    };
  }

  /// Returns the kinds of change that failed.
  std::set<ChangeKind> run(const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      SCOPED_TRACE(&step - steps.data());
      write(step);
    }
    collection_.close();
    disk_.before_change = nullptr;
    expect_any_crash_to_leave(model_, model_);
    return failed_;
  }

 private:
  void write(const Step& step) {
    try {
      step.write(collection_);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::kStorageError) << error.what();
      disk_.before_change = nullptr;
      // A rename cannot be taken back when the folder's sync fails.
      if (failed_.contains(ChangeKind::kSyncFolder) && step.after.matches(collection_)) {
        expect_any_crash_to_leave(model_, step.after);
        model_ = step.after;
        return;
      }
      expect_no_change(step);
      step.write(collection_);
    }
    if (is_durability_in_doubt_ && step.after.records != model_.records) {
      expect_any_crash_to_leave(step.after, step.after);
      is_durability_in_doubt_ = false;
    }
    model_ = step.after;
    EXPECT_TRUE(model_.matches(follower_));
  }

  void expect_no_change(const Step& step) {
    EXPECT_TRUE(model_.matches(collection_));
    EXPECT_TRUE(model_.matches(follower_));
    EXPECT_TRUE(model_.matches(open_reader(file_.path())));
    // While even a truncation fails, a commit that was not synced cannot be taken off the disk.
    expect_any_crash_to_leave(model_, lasts_ ? step.after : model_);
    EXPECT_TRUE(lasts_ || file_.is_alone());
    is_durability_in_doubt_ = true;
  }

  void expect_any_crash_to_leave(const Model& one, const Model& other) {
    const std::vector<Image> images = disk_.after_crashes(random_);
    for (const Image& image : std::set(images.begin(), images.end())) {
      EXPECT_TRUE(recovers(image, one, other));
    }
  }

  Random random_;
  bool lasts_;
  bool maps_;
  std::size_t changes_ = 0;
  std::set<ChangeKind> failed_;
  bool is_durability_in_doubt_ = false;
  Model model_;
  TemporaryFile file_;
  FaultyDisk disk_{file_.folder()};
  Collection collection_{file_.path(), modelled(maps_)};
  Collection follower_{file_.path(), following("cpu")};
};

// The release build fails every change. AddressSanitizer is several times slower, and takes a
// sample.
#if defined(__SANITIZE_ADDRESS__)
constexpr std::size_t kChangeStep = 3;
#else
constexpr std::size_t kChangeStep = 1;
#endif

/// Returns the kinds of change that failed.
std::set<ChangeKind> fail_each_change(std::size_t length, bool maps = false,
                                      const std::vector<Step>& steps = workload()) {
  std::set<ChangeKind> kinds;
  for (std::size_t first = 0; !::testing::Test::HasFailure(); first += kChangeStep) {
    SCOPED_TRACE("from change " + std::to_string(first));
    std::set<ChangeKind> failed = FailingRun(first, length, maps).run(steps);
    if (failed.empty()) {
      EXPECT_GT(first, 3 * steps.size());
      break;
    }
    kinds.merge(failed);
  }
  return kinds;
}

TEST_F(Durability, AWriteThatTheDiskFailsOnceChangesNothing) {
  const std::set<ChangeKind> failed = fail_each_change(1);
  for (const ChangeKind kind : {ChangeKind::kCreate, ChangeKind::kWrite, ChangeKind::kSync,
                                ChangeKind::kRename, ChangeKind::kSyncFolder}) {
    EXPECT_TRUE(failed.contains(kind)) << static_cast<int>(kind);
  }
}

TEST_F(Durability, AWriteToAMappedFileThatTheDiskFailsChangesNothing) {
  EXPECT_TRUE(fail_each_change(1, /*maps=*/true).contains(ChangeKind::kRename));
}

TEST_F(Durability, AWriteOverPaddingThatTheDiskFailsChangesNothing) {
  for (const std::size_t length : {1, 2}) {
    fail_each_change(length, /*maps=*/false, padded_workload());
  }
}

TEST_F(Durability, AWriteThatTheDiskKeepsFailingChangesNothing) {
  EXPECT_TRUE(fail_each_change(SIZE_MAX).contains(ChangeKind::kTruncate));
}

TEST_F(Durability, AWriteWhoseCleanupFailsTooChangesNothing) {
  EXPECT_TRUE(fail_each_change(2).contains(ChangeKind::kTruncate));
}

TEST_F(Durability, AFailureWhileATornCommitIsRemovedLosesNothing) {
  Random random(12);
  const Step first = step_of(Write::kAdd, {}, numbered(20), random);
  const Step next = step_of(Write::kAdd, first.after, {"next"}, random);
  std::set<ChangeKind> failed;
  for (std::size_t failing = 0, changes = 1; failing < changes; ++failing) {
    const TemporaryFile file;
    Collection collection(file.path(), modelled());
    first.write(collection);
    file.write(file.read() + std::string(5'000, 'x'));
    FaultyDisk disk(file.folder());
    changes = 0;
    disk.before_change = [&](const platform::FileChange& change) {
      if (changes++ != failing) {
        return Outcome::kSucceeds;
      }
      failed.insert(change.kind);
      return Outcome::kFails;
    };
    if (throws([&] { next.write(collection); }, {.code = ErrorCode::kStorageError})) {
      ASSERT_TRUE(first.after.matches(collection));
      next.write(collection);
    }
    for (const Image& image : disk.after_crashes(random)) {
      ASSERT_TRUE(recovers(image, next.after, next.after)) << "change " << failing;
    }
  }
  EXPECT_TRUE(failed.contains(ChangeKind::kTruncate));
}

TEST_F(Durability, ARecoveredCommitWhoseSyncFailsIsWrittenAgain) {
  Random random(13);
  const Step first = step_of(Write::kAdd, {}, numbered(20), random);
  const Step next = step_of(Write::kAdd, first.after, {"next"}, random);
  const TemporaryFile file;
  FaultyDisk disk(file.folder());
  Collection victim(file.path(), modelled());
  disk.before_change = [is_dead = false](const platform::FileChange& change) mutable {
    is_dead |= change.kind == ChangeKind::kSync;
    return is_dead ? Outcome::kIsRefused : Outcome::kSucceeds;
  };
  EXPECT_ERROR(first.write(victim), .code = ErrorCode::kStorageError);
  victim.close();

  disk.before_change = [syncs = 0](const platform::FileChange& change) mutable {
    return change.kind == ChangeKind::kSync && syncs++ == 0 ? Outcome::kFails : Outcome::kSucceeds;
  };
  Collection successor = open_writer(file.path());
  ASSERT_TRUE(first.after.matches(successor));
  EXPECT_ERROR(next.write(successor), .code = ErrorCode::kStorageError);
  next.write(successor);
  for (const Image& image : disk.after_crashes(random)) {
    ASSERT_TRUE(recovers(image, next.after, next.after));
  }
}

TEST_F(Durability, ACommitThatFailedAndCouldNotBeTruncatedIsSpoiledAndHoldsUpNobody) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  FaultyDisk disk(file.folder());
  Collection first(file.path(), modelled());
  Collection second = open_writer(file.path());
  first.add({"a"}, row.view());
  disk.before_change = [](const platform::FileChange& change) {
    return change.kind == ChangeKind::kWrite ? Outcome::kSucceeds : Outcome::kFails;
  };
  EXPECT_ERROR(first.add({"failed"}, row.view()), .code = ErrorCode::kStorageError);
  disk.before_change = nullptr;
  EXPECT_FALSE(open_reader(file.path()).contains("failed"));
  second.add({"b"}, row.view(), {}, {.timeout = Timeout(60)});
  EXPECT_FALSE(first.contains("failed") || second.contains("failed"));
  EXPECT_EQ(Collection::check(file.path()), 2U);
}

TEST_F(Durability, NoOtherWriterBuildsOnACommitThatCouldBeNeitherTruncatedNorSpoiled) {
  const TemporaryFile file;
  const Vectors row(1, 2, 1);
  FaultyDisk disk(file.folder());
  Collection first(file.path(), modelled());
  Collection second = open_writer(file.path());
  first.add({"a"}, row.view());
  disk.before_change = [is_broken = false](const platform::FileChange& change) mutable {
    is_broken |= change.kind == ChangeKind::kSync;
    return is_broken ? Outcome::kIsRefused : Outcome::kSucceeds;
  };
  EXPECT_ERROR(first.add({"failed"}, row.view()), .code = ErrorCode::kStorageError);
  disk.before_change = nullptr;
  EXPECT_FALSE(second.contains("failed"));
  EXPECT_ERROR(second.add({"b"}, row.view(), {}, {.timeout = Timeout(0.02)}),
               .code = ErrorCode::kTimeout);
  first.close();
  second.add({"b"}, row.view());
  EXPECT_FALSE(second.contains("failed"));
  EXPECT_EQ(Collection::check(file.path()), 2U);
}

TEST_F(Durability, WritesGoOnInAFileThatCannotBeReplaced) {
  const TemporaryFile file;
  FaultyDisk disk(file.folder());
  Collection collection(file.path(), modelled());
  std::size_t refusals = 0;
  disk.before_change = [&](const platform::FileChange& change) {
    refusals += change.kind == ChangeKind::kRename ? 1 : 0;
    return change.kind == ChangeKind::kRename ? Outcome::kIsRefused : Outcome::kSucceeds;
  };
  Random random(6);
  Model model;
  for (std::size_t turn = 0; turn < 4; ++turn) {
    const Step step = step_of(Write::kUpsert, model, numbered(300), random);
    step.write(collection);
    model = step.after;
    ASSERT_TRUE(model.matches(collection));
    ASSERT_TRUE(model.matches(open_reader(file.path())));
  }
  EXPECT_GT(refusals, 0U);
  EXPECT_ERROR(collection.settle(), .code = ErrorCode::kStorageError, .says = {"busy"});
  EXPECT_ERROR(collection.compact(), .code = ErrorCode::kStorageError, .says = {"busy"});
  EXPECT_TRUE(model.matches(collection));
  EXPECT_TRUE(file.is_alone());

  disk.before_change = nullptr;
  const std::uint64_t bytes = collection.info().file_bytes;
  collection.compact();
  EXPECT_LT(collection.info().file_bytes, bytes / 2);
  EXPECT_TRUE(model.matches(open_reader(file.path())));
}

TEST_F(Durability, ABackupThatTheDiskFailsLeavesTheOldFile) {
  const Step step = workload().front();
  Collection collection(modelled());
  const TemporaryFile file;
  collection.backup(file.path());
  const std::string old = file.read();
  step.write(collection);
  FaultyDisk disk(file.folder());
  std::size_t failing = 0;
  for (; file.read() == old; ++failing) {
    std::optional<ChangeKind> failed;
    disk.before_change = [&, number = std::size_t{0}](const platform::FileChange& change) mutable {
      if (number++ != failing) {
        return Outcome::kSucceeds;
      }
      failed = change.kind;
      return Outcome::kFails;
    };
    try {
      collection.backup(file.path());
      ASSERT_NE(file.read(), old);
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), ErrorCode::kStorageError);
      ASSERT_TRUE(file.read() == old || failed == ChangeKind::kSyncFolder);
    }
    ASSERT_TRUE(file.is_alone());
  }
  EXPECT_GT(failing, 3U);
  EXPECT_TRUE(step.after.matches(open_reader(file.path())));
}

TEST_F(Durability, AWriteThatRunsOutOfDeviceMemoryChangesNothing) {
  FaultyDevice& device = FaultyDevice::around(runtime::cpu_device());
  const TemporaryFile file;
  CollectionOptions options = modelled();
  options.device = device.id();
  Collection collection(file.path(), options);
  Model model;
  std::size_t failures = 0;
  for (const Step& step : workload()) {
    for (std::size_t allocations = 0;; ++allocations, ++failures) {
      trim();
      device.fail_after(allocations, ErrorCode::kOutOfMemory, SIZE_MAX);
      const bool failed =
          throws([&] { step.write(collection); }, {.code = ErrorCode::kOutOfMemory});
      device.mend();
      model = failed ? model : step.after;
      ASSERT_TRUE(model.matches(collection));
      ASSERT_TRUE(model.matches(open_reader(file.path())));
      if (!failed) {
        break;
      }
    }
  }
  EXPECT_GT(failures, 20U);
}

TEST_F(Durability, ALackOfMemoryForAGraphIsNotTakenForDamage) {
  FaultyDevice& device = FaultyDevice::around(runtime::cpu_device());
  const TemporaryFile file;
  Corpus(Random(1).vectors(20, 2).view(), {.index = Index::kHnsw, .device = "cpu"})
      .save(file.path());
  const Progress never_rebuilding = [](std::string_view stage, auto... /*counts*/) {
    EXPECT_EQ(stage, "store");
  };
  const auto open = [&] {
    Collection(file.path(),
               {.device = device.id(), .read_only = true, .progress = never_rebuilding})
        .close();
  };
  // A short shortage would let a rebuild succeed, and a single failure is retried.
  std::size_t failures = 0;
  for (const std::size_t length : {std::size_t{2}, std::size_t{3}, SIZE_MAX}) {
    for (std::size_t allocations = 0; allocations < 20; ++allocations) {
      trim();
      device.fail_after(allocations, ErrorCode::kOutOfMemory, length);
      failures += throws(open, {.code = ErrorCode::kOutOfMemory}) ? 1 : 0;
      device.mend();
    }
  }
  EXPECT_GT(failures, 3U);
}

}  // namespace
}  // namespace nearfield::test
