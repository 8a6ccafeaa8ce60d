#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "collection/fields/field_store.h"
#include "collection/fields/vector_field.h"

namespace nearfield::collection {

/// Where a collection keeps its vectors. Its file keeps neither of these.
struct Hardware {
  runtime::DeviceChoice devices;
  std::optional<bool> sketch = false;  ///< As in CorpusOptions.
};

/// The fields of a collection at one commit. The first is always the field "". A copy has a
/// `copy()` of each.
class FieldSet {
 public:
  struct Entry {
    std::string name;
    std::uint32_t number;  ///< In the file. A dropped field's number may be used again.
    std::uint64_t serial;  ///< Tells it from any other field that has had this name or number.
    std::unique_ptr<FieldStore> store;

    /// Null unless it is a Dense or a Multi field.
    [[nodiscard]] VectorField* vectors() const noexcept {
      return dynamic_cast<VectorField*>(store.get());
    }
  };

  [[nodiscard]] auto begin() const noexcept { return entries_.begin(); }
  [[nodiscard]] auto end() const noexcept { return entries_.end(); }

  /// Null if there is no such field.
  [[nodiscard]] const Entry* find(std::string_view name) const noexcept;
  /// Throws kInvalidArgument, naming the fields that there are, if there is no such field.
  [[nodiscard]] const FieldStore& at(std::string_view name) const;
  /// As `at`, but also refuses a field that is not Dense.
  [[nodiscard]] const DenseField& dense(std::string_view name) const;
  /// The field "".
  [[nodiscard]] const DenseField& unnamed() const noexcept;
  /// As CollectionInfo::fields.
  [[nodiscard]] Fields specs() const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace nearfield::collection
