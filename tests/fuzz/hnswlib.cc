// An input is an index file of hnswlib's. Its size chooses the metric, which it does not hold.
#include <algorithm>
#include <array>
#include <cstring>

#include "corpora.h"
#include "store/hnswlib_format.h"
#include "support/temporary.h"
#include "target.h"

namespace nearfield::fuzz {
namespace {

std::vector<std::string> hnswlib_seeds() {
  std::vector<std::string> seeds;
  for (const std::size_t rows : {0, 1, 5, 12, 13, 14, 40}) {
    const test::TemporaryFile file;
    const Hnsw graph{.m = 2 + rows % 2, .ef_construction = 8};
    Corpus(Rows(rows, 2).view(), {.index = graph, .device = "cpu"}).save_hnswlib(file.path());
    seeds.push_back(file.read());
  }
  return seeds;
}

/// The dimension that a caller who knows the file would give.
std::size_t dim_of(std::string_view file) {
  store::HnswlibHeader header{};
  std::memcpy(&header, file.data(), std::min(file.size(), sizeof(header)));
  return std::clamp<std::size_t>((header.label_offset - header.vector_offset) / sizeof(float), 1,
                                 kMaxDim);
}

bool run_hnswlib(std::string_view input) {
  constexpr std::array kMetrics{Metric::kCosine, Metric::kDot, Metric::kEuclidean};
  const HnswlibOptions options{.dim = dim_of(input),
                               .metric = kMetrics[input.size() / 4 % kMetrics.size()],
                               .device = "cpu"};
  const test::TemporaryFile file;
  file.write(std::string(input));
  std::optional<LabeledCorpus> loaded;
  succeeds(ErrorCode::kStorageError, [&] { loaded = Corpus::load_hnswlib(file.path(), options); });
  if (loaded) {
    const Corpus& corpus = loaded->corpus;
    require(loaded->labels.size() == corpus.size(), "each row has a label");
    use_corpus(corpus);
    corpus.save_hnswlib(file.path());
    require(Corpus::load_hnswlib(file.path(), options).corpus.size() == corpus.size(),
            "what was saved can be loaded");
  }
  require_modest_memory();
  return loaded.has_value();
}

}  // namespace

Target hnswlib_target() {
  return {.name = "hnswlib", .seeds = hnswlib_seeds, .run = run_hnswlib, .is_binary = true};
}

}  // namespace nearfield::fuzz
