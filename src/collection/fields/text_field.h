#pragma once

#include "collection/fields/inverted_field.h"

namespace nearfield::collection {

/// The words under one key of the metadata. A row has the field if that key has a string.
class TextField final : public InvertedField {
 public:
  /// Throws kInvalidArgument for a setting that is out of range.
  explicit TextField(Text settings);

  [[nodiscard]] Field spec() const override { return *settings_; }
  [[nodiscard]] std::unique_ptr<FieldStore> copy() const override {
    return std::make_unique<TextField>(*this);
  }
  [[nodiscard]] std::unique_ptr<FieldStore> emptied() const override {
    return std::make_unique<TextField>(*settings_);
  }

  // Its text comes with the metadata, in `catch_up`.
  void append(const Values&, std::span<const std::uint32_t>, const Task&) override {}
  void append_copies(const FieldStore&, std::span<const std::uint32_t>, std::uint32_t,
                     const Task&) override {}
  void catch_up(const RecordStore& before, const RecordStore& after, const Task& task) override;
  void load(const store::Changes& changes, const RecordStore& before, const RecordStore& after,
            const Task& task) override;

  [[nodiscard]] Neighbors search(const FieldQueries& queries, std::size_t k, const Scope& scope,
                                 const SearchOptions& options) const override;
  [[nodiscard]] std::vector<std::optional<StoredVector>> read(
      std::span<const std::uint32_t> rows) const override {
    return std::vector<std::optional<StoredVector>>(rows.size());
  }

 private:
  /// Indexes the latest text of the ascending `rows`, in place of any that they had.
  void index_rows(std::span<const std::uint32_t> rows, const RecordStore& records,
                  const Task& task);

  std::shared_ptr<const Text> settings_;
};

}  // namespace nearfield::collection
