// What the tests of a collection's file share: a series of writes, and checks of what crashes
// leave.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <filesystem>
#include <string>
#include <tuple>
#include <vector>

#include "nearfield/collection.h"
#include "support/faulty_disk.h"
#include "support/held_threads.h"
#include "support/model.h"
#include "support/temporary.h"

namespace nearfield::test {

using Outcome = FaultyDisk::Outcome;
using ChangeKind = platform::FileChange::Kind;

/// A FaultyDisk is for one thread, so these tests hold the background threads.
class Durability : public ::testing::Test {
  HeldThreads held_;
};

/// The settings of a collection that a Model describes, with a small graph.
[[nodiscard]] CollectionOptions modelled(bool maps = false);

[[nodiscard]] Collection open_reader(const std::filesystem::path& path);
[[nodiscard]] Collection open_writer(const std::filesystem::path& path);

/// Writes of every kind, a restore, compactions that are asked for and that are not, and the
/// background's work, through `settle`. It needs a collection with a file.
[[nodiscard]] std::vector<Step> workload();

/// So many small writes in a row that their writer pads the file, and a large one among the last.
[[nodiscard]] std::vector<Step> padded_workload();

/// The model after the first `count` steps, or after all if there are fewer.
[[nodiscard]] Model model_after(const std::vector<Step>& steps, std::size_t count);

/// Puts an image's files in the folder of `file`.
void unpack(const Image& image, const TemporaryFile& file);

/// Whether an image passes its check, and shows a reader and then a writer the same one of two
/// models. The writer must be able to write, and must leave no other file behind.
[[nodiscard]] ::testing::AssertionResult recovers(const Image& image, const Model& one,
                                                  const Model& other);

/// Each record's id, vector and metadata, for collections that have no Model.
using Contents = std::vector<std::tuple<std::string, std::vector<float>, std::string>>;

[[nodiscard]] Contents contents_of(const Collection& collection);

}  // namespace nearfield::test
