// MaxSim gives what the matrix of all direct scores gives.
#include "index/search/maxsim.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "index/arrays/access.h"
#include "support/device_test.h"

namespace nearfield::test {
namespace {

using Starts = std::vector<std::uint32_t>;

/// Divides `rows` rows into documents of up to `longest`, a few of which are empty.
Starts divide_rows(Random& random, std::size_t rows, std::size_t longest) {
  Starts starts{0};
  while (starts.back() < rows) {
    starts.push_back(
        static_cast<std::uint32_t>(std::min(starts.back() + random.below(longest + 1), rows)));
  }
  starts.push_back(starts.back());
  return starts;
}

struct MaxSimCase {
  Corpus corpus;
  Starts starts;
  Vectors vectors;
  RowNumbers offsets;
  std::size_t k = 5;
  SearchOptions options{};
  const index::Bitmap* allowed = nullptr;

  [[nodiscard]] Neighbors search(const MatrixView& queries) const {
    return index::search_maxsim(detail::Access::impl(corpus), {offsets, queries},
                                index::Documents(starts), k, options, allowed);
  }

  /// Each document's merit for a query, or NaN.
  [[nodiscard]] std::vector<double> merits_for(std::size_t query) const {
    const Array<float> scores =
        corpus.scores(vectors.view().slice(offsets[query], offsets[query + 1] - offsets[query]));
    std::vector<double> merits(starts.size() - 1, NAN);
    for (std::uint32_t document = 0; document < merits.size(); ++document) {
      const std::size_t rows = starts[document + 1] - starts[document];
      if (rows > 0 && (allowed == nullptr || allowed->contains(document))) {
        merits[document] = 0;
        for (std::size_t vector = 0; vector < scores.rows(); ++vector) {
          const std::span own = scores.row(vector).subspan(starts[document], rows);
          merits[document] += sign() > 0 ? std::ranges::max(own) : -std::ranges::min(own);
        }
      }
    }
    return merits;
  }
  [[nodiscard]] float sign() const { return corpus.metric() == Metric::kEuclidean ? -1 : 1; }

  /// Sums may differ by their rounding, but equal ones must come in the order of the documents.
  void check() const {
    const Neighbors found = search(vectors.view());
    for (std::size_t query = 0; query + 1 < offsets.size(); ++query) {
      const std::vector<double> merits = merits_for(query);
      RowNumbers best = first_rows(merits.size());
      const double least = options.threshold ? sign() * *options.threshold : -kInfinity;
      std::erase_if(best, [&](std::int64_t document) { return !(merits[document] >= least); });
      std::ranges::stable_sort(best, std::greater(), [&](auto number) { return merits[number]; });
      ASSERT_EQ(found.counts.data()[query], std::min(k, best.size()));
      for (std::size_t rank = 0; rank < std::min(k, best.size()); ++rank) {
        const std::int64_t document = found.rows.row(query)[rank];
        const double tolerance = 1e-5 * std::abs(merits[best[rank]]);
        ASSERT_NEAR(sign() * found.scores.row(query)[rank], merits[document], tolerance);
        ASSERT_NEAR(merits[document], merits[best[rank]], tolerance);
        ASSERT_TRUE(document == best[rank] || merits[document] != merits[best[rank]]);
      }
    }
  }
};

NEARFIELD_DEVICE_SUITE(MaxSim);

TEST_P(MaxSim, RanksDocumentsOfAnyLengthInEveryFormat) {
  const std::size_t rows = sized(9000, 1100);
  for (const Format format : std::span(kFormats).first(sized(6, 3))) {
    SCOPED_TRACE(::testing::PrintToString(format));
    const std::size_t dim = format.metric == Metric::kDot ? 24 : sized(100, 9);
    // In two blocks, with one document that spans several tiles.
    const Corpus corpus = make_corpus(random().vectors(rows / 3, dim), format)
                              .appended(random().vectors(rows - rows / 3, dim).view());
    Starts starts = divide_rows(random(), rows, sized(40, 8));
    std::erase_if(starts, [](std::uint32_t start) { return start > 100 && start < 620; });
    const RowNumbers offsets =
        sized(1, 0) == 1 ? RowNumbers{0, 32, 33, 200, 270} : RowNumbers{0, 1, 10};
    MaxSimCase all{corpus, starts, random().vectors(offsets.back(), dim), offsets};
    all.check();
    all.offsets.resize(2);
    all.check();
  }
}

TEST_P(MaxSim, FindsOnlyAllowedDocumentsThatReachTheThreshold) {
  const std::size_t rows = sized(6000, 600);
  MaxSimCase some{make_corpus(random().vectors(rows, 16)),
                  divide_rows(random(), rows, 6),
                  random().vectors(6, 16),
                  {0, 2, 6}};
  for (const std::uint32_t step : {2, 50, 100'000}) {
    index::Bitmap allowed(static_cast<std::uint32_t>(some.starts.size() - 1), false);
    for (std::uint32_t document = step - 1; document < allowed.rows(); document += step) {
      allowed.insert({&document, 1});
    }
    some.allowed = &allowed;
    some.options.threshold = step == 2 ? std::optional(1.05F) : std::nullopt;
    some.check();
  }
}

TEST_P(MaxSim, TiesAndNearTiesBeyondTheFirstCandidatesAreExact) {
  const std::size_t rows = sized(8000, 800);
  const Format format{Metric::kDot, Storage::kF32};
  Starts pairs(rows / 2 + 1);
  std::ranges::generate(pairs, [next = 0U]() mutable { return std::exchange(next, next + 2); });
  MaxSimCase{make_corpus(random().integers(rows, 3, 0, 1), format),
             pairs,
             random().integers(4, 3, 1, 2),
             {0, 4}}
      .check();
  // A GEMM's rounding cannot tell these rows apart.
  MaxSimCase{make_corpus(random().uniform(rows, 8, 1, 1.0009F), format),
             pairs,
             random().uniform(2, 8, 0.5F, 1),
             {0, 2}}
      .check();
}

TEST_P(MaxSim, RowsAndQueriesThatNoBoundCoversAreScoredDirectly) {
  const std::size_t rows = sized(3000, 500);
  const Vectors usual = random().vectors(rows, 8);
  const Starts starts = divide_rows(random(), rows, 5);
  const Vectors vectors = random().vectors(3, 8);
  MaxSimCase{make_corpus(usual.slice(0, 9).scaled(1e-25F).followed_by(usual.slice(9, rows - 9))),
             starts,
             usual.slice(2, 3),
             {0, 3}}
      .check();
  MaxSimCase{make_corpus(usual, {Metric::kDot}), starts, vectors.scaled(1e20F), {0, 3}}.check();
}

TEST_P(MaxSim, ABadQueryIsRefusedOnTheHostAndGetsAStatusOnAGpu) {
  MaxSimCase bad{make_corpus(random().vectors(400, 8)),
                 divide_rows(random(), 400, 4),
                 random().vectors(5, 8),
                 {0, 2, 5}};
  bad.vectors[1][0] = NAN;
  EXPECT_THROW(static_cast<void>(bad.search(bad.vectors.view())), Error);
  if (is_gpu() && is_open()) {
    const Neighbors found = bad.search(on_device(bad.vectors.view()));
    EXPECT_EQ(found.status.data()[0], kBadQuery);
    EXPECT_EQ(found.counts.data()[0], 0);
    EXPECT_EQ(found.counts.data()[1], 5);
  }
  bad.vectors[1][0] = 1;
  for (const RowNumbers& offsets : {RowNumbers{0, 0, 5}, {0, 6}, {3, 2}}) {
    bad.offsets = offsets;
    EXPECT_THROW(static_cast<void>(bad.search(bad.vectors.view())), Error);
  }
}

}  // namespace
}  // namespace nearfield::test
