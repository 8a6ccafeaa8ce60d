// Reads Qdrant's writes of points. Reading checks all that it can, and changes nothing.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "nearfield/collection.h"
#include "server/qdrant/points/schema.h"
#include "server/qdrant/wire/json.h"

namespace nearfield::server::qdrant {

/// One write, which may refer to its request. Throws kNotFound if it needs a point that is missing.
struct PointWrite {
  std::function<void(Transaction&)> in_transaction{};
  /// If it is set, the same as one plain call, which can share its sync with other clients' writes.
  std::function<void(Collection&, const CallOptions&)> alone{};

  /// `apply(target, options)` must take both a Collection and a Transaction.
  template <class Apply>
  [[nodiscard]] static PointWrite of(Apply apply) {
    const auto shared = std::make_shared<const Apply>(std::move(apply));
    return {[=](Transaction& target) { (*shared)(target, CallOptions{}); },
            [=](Collection& target, const CallOptions& options) { (*shared)(target, options); }};
  }
};

using WriteReader = PointWrite (*)(const Json& request, const Schema& schema);

[[nodiscard]] PointWrite read_upsert(const Json& request, const Schema& schema);
[[nodiscard]] PointWrite read_delete(const Json& request, const Schema& schema);
[[nodiscard]] PointWrite read_update_vectors(const Json& request, const Schema& schema);
[[nodiscard]] PointWrite read_delete_vectors(const Json& request, const Schema& schema);
[[nodiscard]] PointWrite read_set_payload(const Json& request, const Schema& schema);
[[nodiscard]] PointWrite read_overwrite_payload(const Json& request, const Schema& schema);
[[nodiscard]] PointWrite read_delete_payload(const Json& request, const Schema& schema);
[[nodiscard]] PointWrite read_clear_payload(const Json& request, const Schema& schema);

/// Reads one of a batch's operations, such as {"upsert": ...}.
[[nodiscard]] PointWrite read_operation(const Json& operation, const Schema& schema);

}  // namespace nearfield::server::qdrant
