// Which records a write takes, by its ids and filters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collection/state/edits.h"

namespace nearfield::collection {

/// Refuses to delete by the filter {}, which is more likely a mistake than meant.
void refuse_if_empty(const std::string& where, const char* name);

/// The ascending rows of the records that have one of the ids, unless those are null, and that pass
/// the filter, if there is one. One of the two must be given.
[[nodiscard]] RowList chosen_rows(const Edit& edit, const Strings* ids,
                                  const std::optional<std::string>& where);

/// For each id, whether an upsert skips it.
[[nodiscard]] std::vector<bool> skipped_by(const Edit& edit, const Strings& ids,
                                           const UpsertOptions& options);

/// The rows that `replace_where` deletes: its matches, but for those that have one of the ids.
[[nodiscard]] RowList others_matching(const Edit& edit, const Strings& ids,
                                      const std::string& replace_where);

}  // namespace nearfield::collection
