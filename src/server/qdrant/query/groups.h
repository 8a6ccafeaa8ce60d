#pragma once

#include <string>

#include "server/http/message.h"
#include "server/qdrant/query/reader.h"

namespace nearfield::server::qdrant {

/// Finds the best groups of points that share a value of the payload, and returns them as JSON.
[[nodiscard]] std::string search_groups(const SearchedCollection& searched, const Request& request,
                                        Dialect dialect);

}  // namespace nearfield::server::qdrant
