// Files in hnswlib's format. The Python tests exchange them with hnswlib itself.
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/graph_test.h"
#include "support/temporary.h"

namespace nearfield::test {
namespace {

NEARFIELD_GRAPH_SUITE(HnswlibFiles);

TEST_P(HnswlibFiles, RowsAndGraphComeBack) {
  const TemporaryFile file;
  for (const std::size_t count : sizes({0, 1, 700}, {0, 50})) {
    const Vectors rows = random().vectors(count, dim());
    const Corpus saved = make_graph(rows);
    saved.save_hnswlib(file.path());
    const auto [corpus, labels] = Corpus::load_hnswlib(
        file.path(), {.dim = dim(), .metric = Metric::kEuclidean, .device = device().id()});
    EXPECT_EQ(corpus.device(), saved.device());
    EXPECT_EQ(corpus.hnsw().value_or(Hnsw{}).m, settings().m);
    EXPECT_EQ(RowNumbers(labels.begin(), labels.end()), first_rows(count));
    EXPECT_TRUE(has_bits(gather_all(corpus), rows));
    EXPECT_EQ(graph_words(corpus), graph_words(saved));
  }
}

TEST_P(HnswlibFiles, RowsThatWaitToBeLinkedAreInTheSavedGraph) {
  const TemporaryFile file;
  const Vectors extra = random().vectors(2, dim());
  const Corpus saved = make_graph(random().vectors(40, dim()), {Metric::kCosine, Storage::kF16})
                           .appended(extra.view());
  ASSERT_EQ(graph_of(saved).shape.rows, 40U);
  saved.save_hnswlib(file.path());
  const Corpus corpus =
      Corpus::load_hnswlib(file.path(), {.dim = dim(), .device = device().id()}).corpus;
  EXPECT_EQ(graph_of(corpus).shape.rows, 42U);
  EXPECT_EQ(to_vector(walk(corpus, extra, 1).rows), (RowNumbers{40, 41}));
}

TEST_P(HnswlibFiles, AnyDamageGetsAnErrorOrASoundGraph) {
  const TemporaryFile file;
  const Vectors rows = random().vectors(12, 2);
  make_graph(rows, kDistance, {.m = 2}).save_hnswlib(file.path());
  const std::string whole = file.read();
  const HnswlibOptions options{.dim = 2, .metric = Metric::kEuclidean, .device = device().id()};
  std::size_t refused = 0;
  for (std::size_t offset = 0; offset < whole.size(); offset += sized(1, 37)) {
    SCOPED_TRACE(offset);
    file.write(whole.substr(0, offset));
    EXPECT_ERROR(Corpus::load_hnswlib(file.path(), options), .code = ErrorCode::kStorageError,
                 .says = {"index.bin"});
    for (const int flipped : {0x01, 0xFF}) {
      std::string damaged = whole;
      damaged[offset] = static_cast<char>(damaged[offset] ^ flipped);
      file.write(damaged);
      try {
        const Corpus corpus = Corpus::load_hnswlib(file.path(), options).corpus;
        EXPECT_TRUE(has_sound_graph(corpus));
        EXPECT_EQ(walk(corpus, rows.slice(0, 1)).counts(0, 0), 10);
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::kStorageError) << error.what();
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 0U);
}

TEST_P(HnswlibFiles, AFailedSaveLeavesTheOldFile) {
  const TemporaryFile file;
  file.write("old");
  const Vectors rows = random().vectors(5, 3);
  const Corpus corpus = make_graph(rows);
  const Progress stop = [](auto... /*report*/) { throw std::domain_error("stopped"); };
  EXPECT_THROW(corpus.save_hnswlib(file.path(), {.progress = stop}), std::domain_error);
  EXPECT_ERROR(make_corpus(rows).save_hnswlib(file.path()), .says = {"flat", "with_index"});
  EXPECT_ERROR(corpus.save_hnswlib(file.path() / "below"), .code = ErrorCode::kStorageError);
  EXPECT_EQ(file.read(), "old");
  EXPECT_TRUE(file.is_alone());

  corpus.save_hnswlib(file.path());
  EXPECT_ERROR(Corpus::load_hnswlib(file.path(), {.dim = 4}), .says = {"dim is 4", "dimension 3"});
}

}  // namespace
}  // namespace nearfield::test
