#pragma once

#include "server/catalog/served.h"
#include "server/http/message.h"

namespace nearfield::server {

/// Answers the dashboard's search box, whose `query` and `filter` come as the user typed them.
/// Without a query, it lists the records.
[[nodiscard]] Response dashboard_search(Served& served, const Request& request);

}  // namespace nearfield::server
