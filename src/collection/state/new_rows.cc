#include "collection/state/new_rows.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "collection/fields/values.h"

namespace nearfield::collection {
namespace {

/// Gives `rows` the values from number `first` on. An error names the record's place in the write.
void append_values(const FieldSet::Entry& field, const FieldValues& given, std::size_t first,
                   std::span<const std::uint32_t> rows, const Task& task) {
  in_field(field.name, [&] {
    try {
      field.store->append(slice_of(given.values, first, rows.size()), rows, task);
    } catch (const Error& error) {
      if (error.row() && error.code() == ErrorCode::kInvalidArgument) {
        refuse_row("row", place_of(given, first + *error.row()), cause_of(error));
      }
      throw;
    }
  });
  for (std::size_t i = 0; i < rows.size() && !given.embedded.empty(); ++i) {
    if (std::ranges::binary_search(given.embedded, place_of(given, first + i))) {
      static_cast<DenseField&>(*field.store).mark_as_embedded(rows[i]);
    }
  }
}

}  // namespace

void check_vectors(const Vectors& vectors, const FieldSet& fields, std::size_t records) {
  for (const auto& [name, given] : vectors) {
    const Field field = fields.at(name).spec();
    if (!name.empty() && !given.embedded.empty()) {
      refuse(R"(a model makes only the field "", and not ")", name, "\"");
    }
    in_field(name, std::bind_front(check_values, std::cref(given), std::cref(field), records));
  }
}

void append_vectors(const Vectors& vectors, FieldSet& fields, std::span<const std::uint32_t> rows,
                    const Task& task) {
  for (const auto& [name, given] : vectors) {
    const std::size_t count = count_of(given.values);
    // One call for each run of values that are not skipped.
    std::vector<std::uint32_t> run;
    for (std::size_t i = 0; i <= count; ++i) {
      if (const std::uint32_t row = i < count ? rows[place_of(given, i)] : kNoRow; row != kNoRow) {
        run.push_back(row);
      } else if (!run.empty()) {
        append_values(*fields.find(name), given, i - run.size(), run, task);
        run.clear();
      }
    }
  }
}

Rewrite::Rewrite(const Vectors& vectors, const FieldSet& old, std::span<const std::uint32_t> rows)
    : vectors_(vectors), old_(old) {
  std::map<std::string_view, std::vector<Change>> by_place;
  for (const auto& [name, given] : vectors) {
    spare_own_vectors(given, rows, by_place[name] = changes_by(given, rows.size()));
  }
  for (std::size_t place = 0; place < rows.size(); ++place) {
    const auto changes_it = [&](const auto& field) { return field.second[place] != kKeep; };
    if (rows[place] != kNoRow && std::ranges::any_of(by_place, changes_it)) {
      old_rows_.push_back(rows[place]);
      for (const auto& [name, changes] : by_place) {
        changes_[name].push_back(changes[place]);
      }
    }
  }
}

std::vector<Rewrite::Change> Rewrite::changes_by(const FieldValues& given, std::size_t records) {
  std::vector<Change> changes(records, kKeep);
  for (std::size_t i = 0; i < count_of(given.values); ++i) {
    changes[place_of(given, i)] = i;
  }
  for (const std::size_t place : given.removed) {
    if (std::exchange(changes[place], kRemove) != kKeep) {
      refuse_row("row", place, "both gets a value in a field and loses that field");
    }
  }
  return changes;
}

void Rewrite::spare_own_vectors(const FieldValues& given, std::span<const std::uint32_t> rows,
                                std::vector<Change>& changes) const {
  const DenseField& field = old_.unnamed();
  for (const std::size_t place : given.embedded) {
    if (const std::uint32_t row = rows[place];
        row != kNoRow && (field.has(row) ? !field.is_embedded(row) : changes[place] == kRemove)) {
      changes[place] = kKeep;
    }
  }
}

bool Rewrite::would_drop_originals() const {
  return std::ranges::any_of(old_, [&](const FieldSet::Entry& entry) {
    const VectorField* field = entry.vectors();
    const bool is_given = vectors_.contains(entry.name);
    const auto may_get_one = [&](std::uint32_t row) { return is_given || field->has(row); };
    return field != nullptr &&
           field->store().would_drop_originals(std::ranges::count_if(old_rows_, may_get_one));
  });
}

void Rewrite::append_to(FieldSet& fields, std::uint32_t first_row, const Task& task) const {
  std::vector<std::uint32_t> new_rows(old_rows_.size());
  std::iota(new_rows.begin(), new_rows.end(), first_row);
  const std::vector<Change> none(old_rows_.size(), kKeep);
  for (const FieldSet::Entry& field : fields) {
    const auto found = changes_.find(field.name);
    const std::vector<Change>& changes = found != changes_.end() ? found->second : none;
    // One call for each run of records that all keep their values, or get consecutive new ones.
    for (std::size_t first = 0, count = 1; first < changes.size();
         first += std::exchange(count, 1)) {
      const Change change = changes[first];
      while (first + count < changes.size() &&
             changes[first + count] == (change < kRemove ? change + count : change)) {
        ++count;
      }
      if (change == kKeep) {
        field.store->append_copies(old_.at(field.name), std::span(old_rows_).subspan(first, count),
                                   new_rows[first], task);
      } else if (change != kRemove) {
        append_values(field, vectors_.find(field.name)->second, change,
                      std::span(new_rows).subspan(first, count), task);
      }
    }
  }
}

}  // namespace nearfield::collection
