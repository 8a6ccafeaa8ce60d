#pragma once

#include <filesystem>
#include <string_view>

#include "base/platform/file.h"

namespace nearfield::server::qdrant {

/// Copies the part called `name` from a file that has a multipart/form-data body (RFC 7578), in
/// bounded memory. Throws kInvalidArgument if the body is not that, or lacks the part.
void copy_form_part(const std::filesystem::path& body, std::string_view content_type,
                    std::string_view name, const platform::File& target);

}  // namespace nearfield::server::qdrant
