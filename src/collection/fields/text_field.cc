#include "collection/fields/text_field.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/errors.h"
#include "collection/fields/texts.h"
#include "collection/filter/path.h"
#include "collection/text/analyzer.h"

namespace nearfield::collection {
namespace {

constexpr double kMaxK1 = 1000;

/// Finds a field's text in records' metadata. Not thread-safe.
class TextReader {
 public:
  explicit TextReader(const Text& settings) : path_{.parts = split_key(settings.key)} {}

  /// The strings under the key, a line each. Valid until the next call.
  [[nodiscard]] const std::optional<std::string>& read(std::string_view metadata) {
    text_.reset();
    visit_values(parser_.parse(metadata), path_, [&](const Value& value) {
      if (value.kind == Value::Kind::kString) {
        (text_ ? *text_ : text_.emplace()).append(value.text).push_back('\n');
      }
    });
    return text_;
  }

 private:
  Path path_;
  JsonParser parser_;
  std::optional<std::string> text_;
};

/// Each worker's analyzer, which is made when it is first needed.
class Analyzers {
 public:
  Analyzers(const Text& settings, std::size_t workers) : settings_(settings), analyzers_(workers) {}

  [[nodiscard]] Analyzer& of(std::size_t worker) {
    if (!analyzers_[worker]) {
      analyzers_[worker] = std::make_unique<Analyzer>(settings_.language);
    }
    return *analyzers_[worker];
  }

 private:
  const Text& settings_;
  std::vector<std::unique_ptr<Analyzer>> analyzers_;
};

/// The rows that `after` has updated since `before`, ascending.
std::vector<std::uint32_t> rows_updated_since(const RecordStore& before, const RecordStore& after) {
  const std::span updated = after.updated_rows().subspan(before.updated_rows().size());
  std::vector<std::uint32_t> rows(updated.begin(), updated.end());
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  return rows;
}

bool has_frequencies(const RunArrays& arrays) {
  constexpr float kMostFrequent = 0x1p24F;
  return std::ranges::all_of(arrays.weights,
                             [](float weight) { return weight >= 1 && weight <= kMostFrequent; });
}

}  // namespace

std::vector<std::optional<std::string>> texts_under(std::string_view key,
                                                    std::span<const std::string> metadata) {
  TextReader reader({.key = std::string(key)});
  std::vector<std::optional<std::string>> texts;
  for (const std::string& object : metadata) {
    if (std::optional<std::string>& text = texts.emplace_back(reader.read(object))) {
      text->pop_back();  // The last line break.
    }
  }
  return texts;
}

TextField::TextField(Text settings)
    : InvertedField({.uses_idf = true, .bm25 = Bm25{settings.k1, settings.b}},
                    Analyzer::fingerprint()),
      settings_(std::make_shared<const Text>(std::move(settings))) {
  const auto& [key, language, k1, b] = *settings_;
  if (key.empty() || key.size() > kMaxIdBytes || !simdjson::validate_utf8(key)) {
    refuse("a Text field needs the key of its text in the metadata, as UTF-8 of 1 to ", kMaxIdBytes,
           " bytes");
  }
  if (std::isnan(k1) || k1 < 0 || k1 > kMaxK1) {
    refuse("k1 is ", k1, ", but it must be from 0 to ", kMaxK1);
  }
  if (std::isnan(b) || b < 0 || b > 1) {
    refuse("b is ", b, ", but it must be from 0 to 1");
  }
  check_language(language);
}

void TextField::index_rows(std::span<const std::uint32_t> rows, const RecordStore& records,
                           const Task& task) {
  Analyzers analyzers(*settings_, workers_for(rows.size()));
  const auto invert = [&](std::size_t first, std::size_t end, std::size_t worker) {
    TextReader reader(*settings_);
    RunBuilder builder;
    std::vector<WeightedTerm> terms;
    for (const std::uint32_t row : rows.subspan(first, end - first)) {
      if (const std::optional<std::string>& text = reader.read(records.metadata(row))) {
        terms.clear();
        const std::uint32_t length = analyzers.of(worker).add_record_terms(*text, terms);
        builder.add(row, length, terms);
      }
    }
    return std::move(builder).finish();
  };
  add(rows.size(), [&](std::size_t i) { return records.metadata(rows[i]).size(); }, invert, task);
}

void TextField::catch_up(const RecordStore& before, const RecordStore& after, const Task& task) {
  std::vector<std::uint32_t> rows = rows_updated_since(before, after);
  TextReader old_reader(*settings_);
  TextReader new_reader(*settings_);
  std::erase_if(rows, [&](std::uint32_t row) {
    task.cancellation.check();
    return row >= before.rows() ||
           old_reader.read(before.metadata(row)) == new_reader.read(after.metadata(row));
  });
  remove(rows);
  const std::size_t changed = rows.size();
  rows.resize(changed + (after.rows() - before.rows()));
  std::iota(rows.begin() + static_cast<std::ptrdiff_t>(changed), rows.end(), before.rows());
  index_rows(rows, after, task);
  end_write(before, after, task);
}

void TextField::load(const store::Changes& changes, const RecordStore& before,
                     const RecordStore& after, const Task& task) {
  const std::vector<std::uint32_t> outdated = load_runs(changes, after, has_frequencies, task);
  try {
    index_rows(outdated, after, task);
    // No frame says that an update has taken a row's text away.
    std::vector<std::uint32_t> emptied = rows_updated_since(before, after);
    TextReader reader(*settings_);
    std::erase_if(emptied,
                  [&](std::uint32_t row) { return reader.read(after.metadata(row)).has_value(); });
    remove(std::move(emptied));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument) {
      throw;
    }
    changes.fail_as_damaged(error.what());
  }
  end_load(before, after, task);
}

Neighbors TextField::search(const FieldQueries& queries, std::size_t k, const Scope& scope,
                            const SearchOptions& options) const {
  const auto* texts = std::get_if<std::span<const std::string>>(&queries);
  if (texts == nullptr) {
    refuse("a Text field is searched with text, not with vectors");
  }
  for (std::size_t query = 0; query < texts->size(); ++query) {
    if (const std::size_t bytes = (*texts)[query].size(); bytes > kMaxQueryTextBytes) {
      refuse_row("query", query, "has ", bytes, " bytes of text, which is past the limit of ",
                 kMaxQueryTextBytes);
    }
  }
  Analyzers analyzers(*settings_, workers_for(texts->size()));
  const auto terms_of = [&](std::size_t query, std::size_t worker) {
    return analyzers.of(worker).query_terms((*texts)[query]);
  };
  return search_index(texts->size(), terms_of, k, scope, options);
}

}  // namespace nearfield::collection
