// The settings of fields: whether they are valid, and whether those asked for are those held.
#pragma once

#include <cstddef>
#include <string_view>

#include "nearfield/collection.h"

namespace nearfield::collection {

/// "Dense", "Sparse", "Multi" or "Text".
[[nodiscard]] const char* kind_of(const Field& field);

inline constexpr std::size_t kMaxModelNameBytes = 4096;

/// Whether the names are UTF-8, and within their limits.
[[nodiscard]] bool is_field_name(std::string_view name);
[[nodiscard]] bool is_valid(const Model& model);

/// Whether these are the settings of a field "" that nothing has been said about, which counts as
/// missing.
[[nodiscard]] inline bool is_unset(const Field& field) { return field == Field(Dense{}); }

/// The options that ask for a field "" with these settings. They accept any index for a flat one,
/// since that is the default and `set_index` may have changed it.
[[nodiscard]] CollectionOptions options_for(const Dense& dense);

/// These throw kInvalidArgument, naming both values, if what is asked for contradicts what is held.
/// `holder` names the file or the collection. The first checks the options of the field "".
void check_agreement(const CollectionOptions& options, const Dense& dense, std::string_view holder);
void check_agreement(const Field& asked, const Field& held, std::string_view holder);
void check_agreement(const Model& asked, const Model& held, std::string_view holder);

}  // namespace nearfield::collection
