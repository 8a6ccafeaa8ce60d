// Kills and power cuts, at every change to a collection's file.
#include <gtest/gtest.h>

#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "unit/store/workload.h"

namespace nearfield::test {
namespace {

/// The steps that were acknowledged, the steps that were begun, and what the crash left.
using Crashes = std::set<std::tuple<std::size_t, std::size_t, Image>>;

/// Opens the file, makes the writes and closes it, with crashes before each change and after each
/// call.
Crashes crashes_of(const TemporaryFile& file, const std::vector<Step>& steps, Random& random,
                   bool maps = false) {
  FaultyDisk disk(file.folder());
  Crashes crashes;
  std::size_t acknowledged = 0;
  std::size_t begun = 0;
  const auto crash = [&] {
    for (const Image& image : disk.after_crashes(random)) {
      crashes.emplace(acknowledged, begun, image);
    }
  };
  disk.before_change = [&](const auto& /*change*/) {
    crash();
    return Outcome::kSucceeds;
  };
  Collection collection(file.path(), {.device = "cpu", .mmap = maps});
  for (const Step& step : steps) {
    ++begun;
    step.write(collection);
    ++acknowledged;
    crash();
  }
  collection.close();
  crash();
  return crashes;
}

void expect_to_survive_crashes(const CollectionOptions& options, const std::vector<Step>& steps,
                               std::size_t least_crashes) {
  const TemporaryFile file;
  Collection(file.path(), options).close();
  Random random(1);
  const Crashes crashes = crashes_of(file, steps, random, options.mmap.value_or(false));
  EXPECT_GT(crashes.size(), least_crashes);
  for (const auto& [acknowledged, begun, image] : crashes) {
    ASSERT_TRUE(recovers(image, model_after(steps, acknowledged), model_after(steps, begun)))
        << "after " << acknowledged << " writes";
  }
}

TEST_F(Durability, TheWorkloadLeavesLinkingAndCompactionToSettleAndClose) {
  const TemporaryFile file;
  Collection collection(file.path(), modelled());
  std::size_t links = 0;
  std::size_t compactions = 0;
  Model model;
  for (const Step& step : workload()) {
    const CollectionInfo before = collection.info();
    step.write(collection);
    const CollectionInfo after = collection.info();
    if (step.after.records == model.records && after.hnsw == before.hnsw) {
      links += after.unlinked < before.unlinked && after.file_bytes > before.file_bytes ? 1 : 0;
      compactions += before.deleted > 100 && after.deleted == 0 ? 1 : 0;
    }
    model = step.after;
  }
  EXPECT_GT(links, 0U);
  EXPECT_GT(compactions, 0U);
  EXPECT_GT(collection.info().unlinked, 0U);
  collection.close();
  EXPECT_EQ(open_reader(file.path()).info().unlinked, 0U);
}

TEST_F(Durability, ACrashAtAnyChangeOfAMappedFileLosesNothingThatWasAcknowledged) {
  expect_to_survive_crashes(modelled(/*maps=*/true), workload(), 200);
}

TEST_F(Durability, ACrashAtAnyChangeLosesNothingThatWasAcknowledged) {
  expect_to_survive_crashes(modelled(), workload(), 200);
}

TEST_F(Durability, ACrashWhileCommitsOverwritePaddingLosesNothingThatWasAcknowledged) {
  expect_to_survive_crashes({.metric = Metric::kEuclidean, .device = "cpu"}, padded_workload(),
                            100);
}

TEST_F(Durability, ACrashInFramesOfSeveralPartsLosesNothingThatWasAcknowledged) {
  Random random(2);
  const Step small = step_of(Write::kAdd, {}, numbered(3), random);
  const Step large = step_of(Write::kAdd, small.after, numbered(4'200), random);
  expect_to_survive_crashes({.metric = Metric::kEuclidean, .device = "cpu"}, {small, large}, 20);
}

TEST_F(Durability, ACrashDuringCreationLeavesNoFileOrAnEmptyCollection) {
  const TemporaryFile file;
  FaultyDisk disk(file.folder());
  Random random(3);
  std::set<Image> images;
  disk.before_change = [&](const auto& /*change*/) {
    const std::vector<Image> more = disk.after_crashes(random);
    images.insert(more.begin(), more.end());
    return Outcome::kSucceeds;
  };
  const Collection created(file.path(), modelled());
  for (const Image& image : disk.after_crashes(random)) {
    EXPECT_TRUE(recovers(image, {}, {}));
  }
  EXPECT_GT(images.size(), 5U);
  for (const Image& image : images) {
    const TemporaryFile copy;
    unpack(image, copy);
    if (std::filesystem::exists(copy.path())) {
      ASSERT_TRUE(recovers(image, {}, {}));
    }
    Collection(copy.path(), modelled()).add({"a"}, Vectors(1, 2).view());
    ASSERT_TRUE(copy.is_alone());
  }
}

TEST_F(Durability, ASecondCrashDuringRecoveryLosesNothingEither) {
  const std::vector<Step> steps = workload();
  const TemporaryFile file;
  Collection(file.path(), modelled()).close();
  Random random(4);
  std::size_t second_crashes = 0;
  for (const auto& [acknowledged, begun, image] : crashes_of(file, steps, random)) {
    if (acknowledged == begun || random.below(4) != 0) {
      continue;
    }
    const TemporaryFile crashed;
    unpack(image, crashed);
    const Model before = model_after(steps, acknowledged);
    const Model found =
        before.matches(open_reader(crashed.path())) ? before : model_after(steps, begun);
    const Step next = step_of(Write::kAdd, found, {"next"}, random);
    for (const auto& [is_done, has_begun, second] : crashes_of(crashed, {next}, random)) {
      ASSERT_TRUE(
          recovers(second, is_done > 0 ? next.after : found, has_begun > 0 ? next.after : found))
          << "after " << acknowledged << " writes";
      ++second_crashes;
    }
  }
  EXPECT_GT(second_crashes, 300U);
}

/// Kills the writer at a change, and cuts the power under its successor, which inherits what was
/// not synced. Returns whether the workload has that many changes.
bool survives_a_kill_and_a_power_cut(const std::vector<Step>& steps, std::size_t fatal_change) {
  const TemporaryFile file;
  FaultyDisk disk(file.folder());
  std::size_t changes = 0;
  disk.before_change = [&](const auto& /*change*/) {
    return changes++ < fatal_change ? Outcome::kSucceeds : Outcome::kIsRefused;
  };
  std::size_t acknowledged = 0;
  try {
    Collection victim(file.path(), modelled());
    while (acknowledged < steps.size() && changes <= fatal_change) {
      steps[acknowledged].write(victim);
      ++acknowledged;
    }
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::kStorageError) << error.what();
  }
  disk.before_change = nullptr;

  Collection successor(file.path(), {.metric = Metric::kEuclidean, .device = "cpu"});
  const Model before = model_after(steps, acknowledged);
  const Model found = before.matches(successor) ? before : model_after(steps, acknowledged + 1);
  Random random(fatal_change);
  const Step next = step_of(Write::kAdd, found, {"next"}, random);
  next.write(successor);
  const std::vector<Image> images = disk.after_crashes(random);
  for (const Image& image : std::set(images.begin(), images.end())) {
    EXPECT_TRUE(recovers(image, next.after, next.after)) << "after " << acknowledged << " writes";
  }
  return changes > fatal_change;
}

TEST_F(Durability, AWriterThatTakesOverFromAKilledOneSyncsWhatItBuildsOn) {
  for (const std::vector<Step>& steps : {workload(), padded_workload()}) {
    std::size_t change = 0;
    for (; survives_a_kill_and_a_power_cut(steps, change); ++change) {
      ASSERT_FALSE(HasFailure()) << "killed at change " << change;
    }
    EXPECT_GT(change, 3 * steps.size());
  }
}

TEST_F(Durability, ACrashDuringABackupLeavesTheOldOneOrTheNew) {
  Random random(5);
  const Step first = step_of(Write::kAdd, {}, numbered(20), random);
  const Step second = step_of(Write::kAdd, first.after, numbered(30), random);
  const TemporaryFile file;
  Collection collection(modelled());
  first.write(collection);
  collection.backup(file.path());
  second.write(collection);

  FaultyDisk disk(file.folder());
  disk.before_change = [&](const auto& /*change*/) {
    for (const Image& image : disk.after_crashes(random)) {
      EXPECT_TRUE(recovers(image, first.after, second.after));
    }
    return Outcome::kSucceeds;
  };
  collection.backup(file.path());
  for (const Image& image : disk.after_crashes(random)) {
    EXPECT_TRUE(recovers(image, second.after, second.after));
  }
}

}  // namespace
}  // namespace nearfield::test
