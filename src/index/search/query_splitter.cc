#include "index/search/query_splitter.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "base/elements.h"
#include "index/filter/eligibility.h"
#include "index/filter/row_set.h"
#include "index/search/planner.h"
#include "index/search/search.h"

namespace nearfield::index {

using detail::Access;

std::vector<std::size_t> consecutive_queries(std::size_t first, std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

QuerySplitter::QuerySplitter(const CorpusImpl& corpus, const Query& query,
                             Cancellation& cancellation)
    : corpus_(corpus),
      query_(query),
      count_(query.count(corpus.rows)),
      host_(runtime::cpu_device(), query.stream(), cancellation) {
  check_options(corpus.hnsw.has_value(), query.options);
  take_input();
  take_filters();
}

void QuerySplitter::take_input() {
  if (!query_.own_rows) {
    HostQueries queries(host_, corpus_.format, *query_.input);
    vectors_ = queries.view;
    status_ = std::move(queries.status);
    return;
  }
  status_.assign(count_, kOk);
  if (query_.input == nullptr) {
    return;
  }
  const HostNumbers& rows = own_rows_.emplace(host_, *query_.input, corpus_.rows, "rows");
  for (std::size_t number = 0; number < count_; ++number) {
    status_[number] = rows.numbers[number] < 0 ? compute::kSkipped : kOk;
  }
  for (const std::size_t number : rows.out_of_range) {
    status_[number] = kBadRowNumber;
  }
}

RowFilter QuerySplitter::to_host(const RowFilter& filter, const char* name) {
  if (detail::RowSetImpl* set = Access::set(filter)) {
    return set->copy_to_host(host_.cancellation());
  }
  const MatrixView& view = Access::view(filter);
  if (view.location.is_host() || Access::kind(filter) == Access::FilterKind::kMask) {
    return filter;
  }
  const HostNumbers& numbers = numbers_.emplace_back(host_, view, corpus_.rows, name);
  const auto blame = [&](std::size_t number) {
    status_[number] = status_[number] == kOk ? kBadRowNumber : status_[number];
  };
  if (Access::kind(filter) == Access::FilterKind::kRows) {
    for (std::size_t number = 0; number < count_ && !numbers.out_of_range.empty(); ++number) {
      blame(number);
    }
    return RowFilter::rows(numbers.view());
  }
  for (const std::size_t place : numbers.out_of_range) {
    if (numbers.rows == count_) {  // With any other shape, Eligibility refuses the filter.
      blame(place / numbers.cols);
    }
  }
  return RowFilter::per_query(numbers.view());
}

void QuerySplitter::take_filters() {
  const std::uint32_t rows = corpus_.rows;
  const RowFilter allow = to_host(query_.options.allow, "allow");
  const RowFilter exclude = to_host(query_.options.exclude, "exclude");
  Eligibility(host_, rows, count_, allow, exclude, query_.allowed).apply(host_, filters_, 0);
  const auto* words = filters_.mask.host<std::uint32_t>();
  if (rows > 0 && words != nullptr &&
      (query_.allowed == nullptr || words != query_.allowed->words().data())) {
    allowed_.emplace(rows, std::vector(words, words + Bitmap::words_for(rows)));
  }
}

std::int64_t QuerySplitter::own_row(std::size_t number) const {
  return own_rows_ ? own_rows_->numbers[number] : static_cast<std::int64_t>(number);
}

MatrixView QuerySplitter::vectors(Shards shards, QueryNumbers numbers) const {
  const std::size_t count = numbers.size();
  if (!query_.own_rows && numbers.back() - numbers.front() + 1 == count) {
    return vectors_.slice(numbers.front(), count);
  }
  const std::size_t dim = corpus_.format.dim;
  const auto values = std::make_shared<std::vector<float>>(count * dim, 1.0F);
  MatrixView view = MatrixView::of(values->data(), count, dim);
  view.owner = values;
  if (!query_.own_rows) {
    for (std::size_t i = 0; i < count; ++i) {
      read_row(elements_of(vectors_), numbers[i], values->data() + i * dim);
    }
    return view;
  }
  std::vector<std::int64_t> rows(count);
  std::ranges::transform(numbers, rows.begin(),
                         [&](std::size_t number) { return own_row(number); });
  const auto read = [&](Shards from) {
    gather_from(from, rows, false, values->data(), host_.cancellation());
    return view;
  };
  if (!corpus_.originals) {
    return read(shards);
  }
  return corpus_.originals->placement.run(
      {.prefers_host = true, .verifying = Placement::Verifying::kByCaller}, host_.cancellation(),
      [&](const Placement::Attempt& attempt) { return read(attempt.shards); });
}

QuerySplitter::Part::Part(const QuerySplitter& whole, const MatrixView& vectors,
                          QueryNumbers numbers, const RowMap& rows)
    : options{.threshold = whole.query_.options.threshold,
              .ef = whole.query_.options.ef,
              .recall = whole.query_.options.recall,
              .exact = whole.query_.options.exact,
              .method = whole.query_.options.method},
      query{.options = options,
            .input = &vectors,
            .allowed = whole.allowed_ ? &*whole.allowed_ : whole.query_.allowed,
            .may_route = whole.query_.may_route,
            .config = whole.query_.config,
            .is_shortlist = whole.query_.is_shortlist} {
  // Keeps those rows of each query's list that the shard holds, by their local numbers.
  const auto localize = [&](const compute::RowLists& lists, bool adds_own_rows, Lists& local) {
    if (!lists && !adds_own_rows) {
      return RowFilter();
    }
    const auto add = [&](std::uint32_t global) {
      if (const std::uint32_t row = rows.to_local(global); row != compute::kNoRow) {
        local.rows.push_back(row);
      }
    };
    const auto* offsets = lists.offsets.host<std::uint64_t>();
    const auto* listed = lists.rows.host<std::uint32_t>();
    local.offsets.push_back(0);
    std::pair<std::uint64_t, std::uint64_t> previous;
    for (const std::size_t number : numbers) {
      if (lists.shared_ends) {
        // Adjacent queries that share a list go on sharing it.
        const std::pair bounds(offsets[number], lists.ends()[number]);
        const bool is_new = std::exchange(previous, bounds) != bounds || local.offsets.size() == 1;
        local.list_numbers.push_back(
            static_cast<std::uint32_t>(local.offsets.size() - (is_new ? 1 : 2)));
        if (!is_new) {
          continue;
        }
      }
      if (lists) {
        std::for_each(listed + offsets[number], listed + lists.ends()[number], add);
      }
      if (adds_own_rows) {
        add(static_cast<std::uint32_t>(whole.own_row(number)));
      }
      local.offsets.push_back(std::ssize(local.rows));
    }
    return Access::shared_lists(local.offsets, local.rows, local.list_numbers);
  };
  options.allow = localize(whole.filters_.allow, false, allow_);
  options.exclude = localize(whole.filters_.exclude, whole.query_.own_rows, exclude_);
}

}  // namespace nearfield::index
