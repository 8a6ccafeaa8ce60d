#include "collection/state/chosen_rows.h"

#include <algorithm>

#include "base/errors.h"

namespace nearfield::collection {

void refuse_if_empty(const std::string& where, const char* name) {
  if (Filter(where).is_empty()) {
    refuse(name, " is empty, and so matches every record; to delete them all, call clear()");
  }
}

RowList chosen_rows(const Edit& edit, const Strings* ids, const std::optional<std::string>& where) {
  if (ids == nullptr) {
    return edit.old.matching(Filter(where.value()), edit.cancellation).list();
  }
  RowList rows;
  for (const std::string& id : *ids) {
    if (const std::uint32_t row = edit.old.records.find(id); row != kNoRow) {
      rows.push_back(row);
    }
  }
  std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  if (!where) {
    return rows;
  }
  if (ids->size() <= kMostIdsOfSmallWrite) {
    return edit.old.matching_among(rows, Filter(*where), edit.cancellation);
  }
  const Bitmap matches = edit.old.matching(Filter(*where), edit.cancellation);
  std::erase_if(rows, [&](std::uint32_t row) { return !matches.contains(row); });
  return rows;
}

std::vector<bool> skipped_by(const Edit& edit, const Strings& ids, const UpsertOptions& options) {
  std::vector<bool> is_skipped(ids.size());
  if (!options.skip_new && !options.skip_existing && !options.where) {
    return is_skipped;
  }
  const RowList replaceable = chosen_rows(edit, &ids, options.where);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::uint32_t row = edit.old.records.find(ids[i]);
    is_skipped[i] = row == kNoRow
                        ? options.skip_new
                        : options.skip_existing || !std::ranges::binary_search(replaceable, row);
  }
  return is_skipped;
}

RowList others_matching(const Edit& edit, const Strings& ids, const std::string& replace_where) {
  refuse_if_empty(replace_where, "replace_where");
  Bitmap matches = edit.old.matching(Filter(replace_where), edit.cancellation);
  matches.erase(chosen_rows(edit, &ids, std::nullopt));
  return matches.list();
}

}  // namespace nearfield::collection
