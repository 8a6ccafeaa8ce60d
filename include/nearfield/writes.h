// The options of a collection's writes, and transactions of several writes.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/fields.h"
#include "nearfield/records.h"

namespace nearfield {

struct UpsertOptions {
  /// A filter other than "{}". Records that match it, and are not among those being upserted, are
  /// deleted in the same write.
  std::optional<std::string> replace_where{};
  CallOptions call{};
  /// These three skip some of the records, by what the collection has as the write begins: those
  /// whose id is new, those whose id exists, and those whose existing record fails this filter.
  bool skip_new = false;
  bool skip_existing = false;
  std::optional<std::string> where{};
};

struct UpdateOptions {
  /// Top-level metadata keys to remove, before the new ones are merged in.
  Strings remove_keys{};
  CallOptions call{};
  /// A filter: only those of the records that also match it are updated.
  std::optional<std::string> where{};
  /// New values for some fields. A record that gets or loses one keeps its other fields bit for
  /// bit, and moves to the end of the collection's order. Not for `update_where`.
  Vectors vectors{};
};

/// Give `ids`, `where` or both. Given both, only the records that meet both are deleted.
struct RemoveOptions {
  std::optional<Strings> ids{};
  std::optional<std::string> where{};  ///< A filter other than "{}".
  CallOptions call{};
};

/// Give `ids`, `where` or both. Given both, only the records that meet both are taken.
struct ModifyOptions {
  std::optional<Strings> ids{};
  std::optional<std::string> where{};  ///< A filter, which may be "{}".
  CallOptions call{};
};

/// Returns the whole new metadata of a record, as a JSON object.
using Modifier = std::function<std::string(std::string_view id, std::string_view metadata)>;

namespace collection {
struct Edit;
}  // namespace collection

/// The calls that Collection::transact makes atomic. Each is as in Collection, and sees those
/// before it. All use the CallOptions of `transact`, and not their own. Once one has thrown, every
/// later one throws the same error, and so does `transact`. Not thread-safe.
class Transaction {
 public:
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  [[nodiscard]] Fields fields() const;
  [[nodiscard]] const Properties& properties() const noexcept;  ///< Until the next `set_property`.
  [[nodiscard]] std::vector<std::optional<Record>> get(const Strings& ids,
                                                       const GetOptions& options = {});
  /// The ids of the matching records, in the collection's order.
  [[nodiscard]] Strings ids(std::string_view where);

  void add(const Strings& ids, const Vectors& vectors, const Strings& metadata = {});
  std::size_t upsert(const Strings& ids, const Vectors& vectors, const Strings& metadata = {},
                     const UpsertOptions& options = {});
  std::size_t update(const Strings& ids, const Strings& metadata,
                     const UpdateOptions& options = {});
  std::size_t update_where(std::string_view where, std::string_view metadata,
                           const UpdateOptions& options = {});
  std::size_t modify(const ModifyOptions& options, const Modifier& modifier);
  std::size_t remove(const RemoveOptions& options);

  /// A new graph is built afterwards, in the background. Searches scan until it is there.
  void set_index(std::string_view field, const IndexChoice& index);
  void add_field(std::string_view name, const Field& field);
  void drop_field(std::string_view name);
  void set_idf(std::string_view field, bool idf);
  void set_property(std::string_view name, const std::optional<std::string>& json);

 private:
  friend class Collection;
  explicit Transaction(collection::Edit& whole) : whole_(whole) {}

  /// Returns `call(edit)`, for an edit that starts from all earlier calls.
  template <class Call>
  auto step(const Call& call);
  void throw_if_failed() const;

  collection::Edit& whole_;
  std::exception_ptr failure_;
};

}  // namespace nearfield
