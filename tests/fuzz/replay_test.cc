// Runs the fuzzer's targets without the fuzzer.
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "chunks.h"
#include "frames.h"
#include "nearfield/collection.h"
#include "support/temporary.h"
#include "target.h"

namespace nearfield::fuzz {
namespace {

namespace fs = std::filesystem;

class Replay : public ::testing::TestWithParam<Target> {};
INSTANTIATE_TEST_SUITE_P(, Replay, ::testing::ValuesIn(targets().begin(), targets().end()),
                         [](const auto& test) { return std::string(test.param.name); });

// A seed that the parser rejects would have the fuzzer spend its time on a checksum.
TEST_P(Replay, TheParserTakesEverySeed) {
  std::size_t number = 0;
  for (const std::string& seed : GetParam().seeds()) {
    EXPECT_TRUE(GetParam().run(seed)) << "seed " << number;
    ++number;
  }
}

TEST_P(Replay, NoFindingBreaksAPromise) {
  std::error_code has_none;
  for (const fs::directory_entry& finding :
       fs::directory_iterator(fs::path(NEARFIELD_FINDINGS) / GetParam().name, has_none)) {
    EXPECT_NO_THROW(GetParam().run(read_file(finding.path()))) << finding.path();
  }
}

// The CPU bears some of these, but other devices rely on all that a graph promises.
TEST(CraftedFile, AGraphThatBreaksItsRulesFailsTheCheck) {
  for (const std::string fault :
       {"unreachable-rows", "padding-before-edges", "repeated-edges", "edges-to-their-own-rows"}) {
    EXPECT_FALSE(
        collection_target().run(read_file(NEARFIELD_FINDINGS "/collection/graph-with-" + fault)))
        << fault;
    EXPECT_FALSE(legacy_target().run(read_file(NEARFIELD_FINDINGS "/legacy/graph-with-" + fault)))
        << fault;
  }
}

TEST(CraftedFile, RecordsThatBreakTheirRulesFailTheCheck) {
  for (const std::string fault :
       {"metadata-that-is-not-json", "superseded-metadata-that-is-not-json",
        "superseded-update-that-is-not-json", "row-deleted-twice", "two-records-with-one-id"}) {
    EXPECT_FALSE(collection_target().run(read_file(NEARFIELD_FINDINGS "/collection/" + fault)))
        << fault;
  }
}

TEST(CraftedFile, FramesThatContradictTheRowsOrNeedANewerReleaseAreRefused) {
  using namespace std::string_literals;
  const std::string seed = collection_target().seeds().front();
  for (const std::string& frame : {
           "\x03\x01\0\0\0z\x02\0\0\0{}"s,     // A record without a vector.
           "\x03\xFF\xFF\xFF\xFF"s,            // An id that is longer than the file.
           "\x04\x09\0\0\0"s,                  // A tombstone past the last row.
           "\x05\x09\0\0\0\x02\0\0\0{}"s,      // An update past the last row.
           "\x06"s + std::string(16, '\x3F'),  // A vector without a record.
           "\x0D\0\0\0\0\x01\0\0\0\0\0\0\0"s,  // A row without the vector that it has.
           "\x0E"s,                            // Field 0 dropped, and not made again.
           "\x10\x09\0\0\0"s,                  // An embedded row past the last.
           "\x7F"s,                            // An unknown type.
       }) {
    EXPECT_FALSE(collection_target().run(std::string(seed).append(kFrameMark).append(frame)))
        << ::testing::PrintToString(frame);
  }
}

// The fuzzer leaves SQL alone.
TEST(CraftedFile, ATableThatComputesItsChunksIsRefused) {
  const test::TemporaryFile file;
  seal_chunks(legacy_target().seeds().front(), file.path());
  run_sql(file.path(),
          "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = 'CREATE TABLE Graph"
          " (position INTEGER PRIMARY KEY, checksum, data AS (zeroblob(1e8)))'"
          " WHERE name = 'graph'");
  EXPECT_FALSE(succeeds(ErrorCode::kStorageError, [&] {
    const Collection collection(file.path(), {.device = "cpu", .read_only = true});
  }));
}

}  // namespace
}  // namespace nearfield::fuzz
