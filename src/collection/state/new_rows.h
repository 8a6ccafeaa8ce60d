// Gives the rows that a write adds their values in each field.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "collection/fields/field_set.h"

namespace nearfield::collection {

/// Checks that each field exists, and that its values suit it and a write of so many records.
void check_vectors(const Vectors& vectors, const FieldSet& fields, std::size_t records);

/// For `add` and `upsert`: the record in place i gets the row `rows[i]`, or is skipped if that is
/// kNoRow.
void append_vectors(const Vectors& vectors, FieldSet& fields, std::span<const std::uint32_t> rows,
                    const Task& task);

/// The records whose fields an update changes. Each gets a new row, with copies of the values that
/// it keeps.
class Rewrite {
 public:
  /// `rows` has the row of each record of the update, or kNoRow for one that it passes over. The
  /// other two must outlive it.
  Rewrite(const Vectors& vectors, const FieldSet& old, std::span<const std::uint32_t> rows);

  /// The rows that get new ones, in the order of the update.
  [[nodiscard]] const std::vector<std::uint32_t>& old_rows() const noexcept { return old_rows_; }
  /// Whether the vectors that the new rows may get would make a field drop its originals.
  [[nodiscard]] bool would_drop_originals() const;
  /// Gives `old_rows()[i]` the row `first_row + i`.
  void append_to(FieldSet& fields, std::uint32_t first_row, const Task& task) const;

 private:
  /// What one record gets in one field: the number of its new value, or one of these.
  using Change = std::size_t;
  static constexpr Change kKeep = SIZE_MAX;
  static constexpr Change kRemove = SIZE_MAX - 1;

  [[nodiscard]] static std::vector<Change> changes_by(const FieldValues& given,
                                                      std::size_t records);
  void spare_own_vectors(const FieldValues& given, std::span<const std::uint32_t> rows,
                         std::vector<Change>& changes) const;

  const Vectors& vectors_;
  const FieldSet& old_;
  std::vector<std::uint32_t> old_rows_;
  /// For each field of `vectors_`, the change of each of `old_rows_`.
  std::map<std::string_view, std::vector<Change>> changes_;
};

}  // namespace nearfield::collection
