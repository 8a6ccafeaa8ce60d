#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "collection/fields/dense_field.h"

namespace nearfield::collection {

/// Where a collection keeps its vectors. Its file keeps neither of these.
struct Hardware {
  runtime::DeviceChoice devices;
  std::optional<bool> sketch = false;  ///< As in CorpusOptions.
};

/// The fields of a collection at one commit, and its model. The first is always the field "". A
/// copy has a `copy()` of each. Methods that FieldStore has too call that of each field.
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

  /// Has only the field "", with these settings, and no rows.
  FieldSet(Hardware hardware, const Dense& unnamed);
  /// Has the fields of a whole file, and no rows. Unless it `keeps_indexes`, they are all flat.
  FieldSet(Hardware hardware, const store::Changes& changes, bool keeps_indexes = true);
  FieldSet(const FieldSet& other);
  FieldSet(FieldSet&&) = default;
  FieldSet& operator=(FieldSet&&) = default;

  [[nodiscard]] FieldSet emptied() const;
  [[nodiscard]] FieldSet compacted(std::span<const std::uint32_t> kept, const RecordStore& records,
                                   const Task& task) const;

  [[nodiscard]] auto begin() const noexcept { return entries_.begin(); }
  [[nodiscard]] auto end() const noexcept { return entries_.end(); }
  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }

  /// Null if there is no such field.
  [[nodiscard]] const Entry* find(std::string_view name) const noexcept;
  /// This set's entry for a field of an earlier or a later set, or null.
  [[nodiscard]] const Entry* find(const Entry& other) const noexcept;
  /// Throws kInvalidArgument, naming the fields that there are, if there is no such field.
  [[nodiscard]] const FieldStore& at(std::string_view name) const;
  /// As `at`, but also refuses a field that is not Dense.
  [[nodiscard]] const DenseField& dense(std::string_view name) const;
  [[nodiscard]] DenseField& dense(std::string_view name) {
    return const_cast<DenseField&>(std::as_const(*this).dense(name));
  }
  /// The field "".
  [[nodiscard]] const DenseField& unnamed() const noexcept {
    return static_cast<const DenseField&>(*entries_.front().store);
  }
  /// As CollectionInfo::fields.
  [[nodiscard]] Fields specs() const;
  [[nodiscard]] const Model* model() const noexcept { return model_.get(); }

  /// Calls `visit` with the VectorStore of each Dense and Multi field.
  template <class Visit>
  void for_each_store(const Visit& visit) const {
    for (const Entry& entry : entries_) {
      if (const VectorField* field = entry.vectors()) {
        visit(field->store());
      }
    }
  }
  /// Whether `holds` is true of any of those.
  template <class Predicate>
  [[nodiscard]] bool any_store(const Predicate& holds) const {
    bool is_found = false;
    for_each_store([&](const auto& store) { is_found = is_found || std::invoke(holds, store); });
    return is_found;
  }

  /// Tells this set from any earlier or later one with other fields: its highest serial and size.
  [[nodiscard]] std::pair<std::uint64_t, std::size_t> version() const noexcept {
    return {std::ranges::max_element(entries_, {}, &Entry::serial)->serial, entries_.size()};
  }
  /// Whether the two have the same fields, with the same settings, and the same model.
  [[nodiscard]] bool has_schema_of(const FieldSet& other) const;
  /// Whether they also have the same codebooks, so that rows and graphs of one suit the other.
  [[nodiscard]] bool is_like(const FieldSet& other) const;

  /// As Collection::add_field, for a set that has caught up with `records`. Errors call the
  /// collection `holder`.
  void add(std::string_view name, const Field& field, const RecordStore& records, const Task& task,
           std::string_view holder = "the collection");
  /// The field "" is not removed, but becomes unset.
  void drop(std::string_view name, const RecordStore& records, const Task& task);
  void set_idf(std::string_view name, bool idf);
  void set_model(const Model& model, std::string_view holder = "the collection");

  void catch_up(const RecordStore& before, const RecordStore& after, const Task& task);
  void reclaim() const noexcept;
  /// As VectorStore::rescue. `reload` is called at most once, and replaces all the fields.
  void rescue(Cancellation& cancellation, const std::function<void()>& reload) const;

  /// These three also write or read the model, and the first two the schemas.
  void save(store::FrameWriter& frames, const FieldSet* saved, const Task& task);
  void save_kept(store::FrameWriter& frames, const Bitmap& kept, const RecordStore& records,
                 const Task& task) const;
  /// `links` is as for VectorStore::load.
  void load(const store::Changes& changes, const RecordStore& before, const RecordStore& after,
            bool links, const Task& task);

  [[nodiscard]] std::size_t bytes(bool on_host) const;
  [[nodiscard]] std::uint64_t file_bytes() const noexcept;

 private:
  /// Has the entries of `other`, each with the store that `make` returns for its own.
  template <class Make>
  FieldSet(const FieldSet& other, const Make& make);

  /// Puts a new field in place of the one with this name, or else after all others.
  FieldStore& put(std::string_view name, std::uint32_t number, const Field& field);

  std::shared_ptr<const Hardware> hardware_;
  std::vector<Entry> entries_;
  std::shared_ptr<const Model> model_;
};

}  // namespace nearfield::collection
