#include "collection/column.h"

#include <algorithm>
#include <memory_resource>
#include <string>
#include <string_view>

#include "collection/dates.h"
#include "collection/json.h"

namespace nearfield::collection {
namespace {

/// Returns how many of the path's first parts make up `key` when joined by dots, or 0 if none do.
std::size_t parts_in(std::string_view key, std::span<const std::string> path) {
  for (std::size_t part = 0; part < path.size(); ++part) {
    const std::size_t size = path[part].size();
    if (key == path[part]) {
      return part + 1;
    }
    if (key.size() <= size || key[size] != '.' || !key.starts_with(path[part])) {
      break;
    }
    key.remove_prefix(size + 1);
  }
  return 0;
}

/// As parts_in, for a record's top-level key and a displaced path.
std::size_t displaced_parts_in(std::string_view key, std::span<const std::string> path) {
  if (key.starts_with('_') && key.substr(1) == path.front()) {
    return 1;
  }
  return key == path.front() ? 0 : parts_in(key, path);
}

/// Whether a later member has the same key. The last of a repeated key is the one that counts.
bool is_overridden(dom::object::iterator member, dom::object::iterator end) {
  const std::string_view key = member.key();
  while (++member != end) {
    if (member.key() == key) {
      return true;
    }
  }
  return false;
}

/// Calls `take` for each value at `path`. A list stands for its elements, on the way and at the
/// end. The object's own keys decide where the path is split, so no member is visited twice.
template <class Take>
void visit_values(dom::object object, std::span<const std::string> path, bool is_displaced,
                  const Take& take) {
  for (auto member = object.begin(); member != object.end(); ++member) {
    const std::size_t parts =
        is_displaced ? displaced_parts_in(member.key(), path) : parts_in(member.key(), path);
    if (parts == 0 || is_overridden(member, object.end())) {
      continue;
    }
    const auto visit = [&](dom::element element) {
      if (parts == path.size()) {
        take(value_of(element));
      } else if (element.is_object()) {
        visit_values(dom::object(element), path.subspan(parts), /*is_displaced=*/false, take);
      }
    };
    const dom::element found = member.value();
    if (found.is_array() && dom::array(found).size() > 0) {
      for (const dom::element element : dom::array(found)) {
        visit(element);
      }
    } else {
      visit(found);
    }
  }
}

/// Ranks the same entries by their moments. Returns nothing if none of them is a date.
std::optional<RankedValues> rank_moments(const RankedValues& values) {
  const auto is_date = [](const Value& value) { return moment_of(value).has_value(); };
  if (std::ranges::none_of(values.distinct(), is_date)) {
    return std::nullopt;
  }
  std::vector<Value> moments(values.distinct().size());
  std::ranges::transform(values.distinct(), moments.begin(),
                         [](const Value& value) { return moment_of(value).value_or(Value{}); });
  std::vector<Value> entries(values.size());
  std::ranges::transform(values.ranks(), entries.begin(),
                         [&](std::uint16_t rank) { return moments[rank]; });
  return RankedValues(entries);
}

}  // namespace

ColumnBlock::ColumnBlock(const Path& path, const Texts& metadata, std::uint32_t first_row,
                         std::uint32_t rows) {
  JsonParser parser;
  std::pmr::monotonic_buffer_resource texts;
  std::vector<Value> firsts(rows);
  std::vector<Value> others;
  std::vector<std::uint16_t> other_rows;
  for (std::uint32_t row = 0; row < rows; ++row) {
    const dom::object record = parser.parse(metadata[first_row + row]);
    visit_values(record, path.parts, path.is_displaced, [&](Value value) {
      if (const std::size_t size = value.text.size(); size > 0) {
        auto* kept = static_cast<char*>(texts.allocate(size, 1));
        value.text = {kept, value.text.copy(kept, size)};
      }
      if (firsts[row].kind == Value::Kind::kAbsent) {
        firsts[row] = value;
      } else {
        others.push_back(value);
        other_rows.push_back(static_cast<std::uint16_t>(row));
      }
    });
  }

  runs_.emplace_back(firsts, std::span<const std::uint16_t>());
  for (std::size_t first = 0; first < others.size(); first += kMostRows) {
    const std::size_t count = std::min<std::size_t>(kMostRows, others.size() - first);
    runs_.emplace_back(std::span(others).subspan(first, count),
                       std::span(other_rows).subspan(first, count));
  }
}

ColumnBlock::Run::Run(std::span<const Value> entries, std::span<const std::uint16_t> entry_rows)
    : values(entries), moments(rank_moments(values)), rows(entry_rows.begin(), entry_rows.end()) {}

void ColumnBlock::Run::test(const Test& test, std::span<std::uint8_t> passes) const {
  values.mark(test.values, passes);
  if (!moments || !test.has_date_operand) {
    return;
  }
  const std::size_t entries = values.size();
  std::vector<std::uint8_t> scratch(3 * entries);
  const std::span is_date = std::span(scratch).first(entries);
  const std::span moment_passes = std::span(scratch).subspan(entries, entries);
  const std::span text_passes = std::span(scratch).last(entries);
  moments->mark(ValueSet{}, is_date);
  moments->mark(test.date_moments, moment_passes);
  values.mark(test.date_texts, text_passes);
  for (std::size_t entry = 0; entry < entries; ++entry) {
    passes[entry] = static_cast<std::uint8_t>((passes[entry] & ~is_date[entry]) |
                                              (moment_passes[entry] & text_passes[entry]));
  }
}

void ColumnBlock::test(const Test& test, std::span<std::uint8_t> passes) const {
  runs_.front().test(test, passes);
  std::vector<std::uint8_t> entries;
  for (const Run& run : std::span(runs_).subspan(1)) {
    entries.resize(run.values.size());
    run.test(test, entries);
    for (std::size_t entry = 0; entry < entries.size(); ++entry) {
      passes[run.rows[entry]] |= entries[entry];
    }
  }
}

std::size_t ColumnBlock::bytes() const noexcept {
  std::size_t bytes = 0;
  for (const Run& run : runs_) {
    bytes += run.values.bytes() + (run.moments ? run.moments->bytes() : 0) +
             run.rows.size() * sizeof(std::uint16_t);
  }
  return bytes;
}

}  // namespace nearfield::collection
