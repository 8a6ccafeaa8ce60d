#include <utility>

#include "collection/state/edits.h"
#include "collection/state/properties.h"
#include "nearfield/writes.h"

namespace nearfield {

using collection::Edit;

// All steps change the one `next` state, which the engine then commits as it would for any write.
template <class Call>
auto Transaction::step(const Call& call) {
  throw_if_failed();
  try {
    whole_.cancellation.check();
    collection::State& next = whole_.next;
    if (!next.continues(whole_.old) || next.records.changes() != whole_.old.records.changes()) {
      whole_.is_indexed = true;
      next.records.reserve();
      next.records.publish();  // Earlier states ignore its rows.
    }
    const collection::State before = next.next();
    Edit edit{before, next, whole_.progress, whole_.interrupt, whole_.cancellation};
    return call(edit);
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

void Transaction::throw_if_failed() const {
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

Fields Transaction::fields() const {
  throw_if_failed();
  return whole_.next.fields.specs();
}

const Properties& Transaction::properties() const noexcept { return whole_.next.properties(); }

std::vector<std::optional<Record>> Transaction::get(const Strings& ids, const GetOptions& options) {
  return step([&](const Edit& edit) { return edit.old.get(ids, options.with_vectors); });
}

Strings Transaction::ids(std::string_view where) {
  return step([&](const Edit& edit) {
    Strings found;
    for (const std::uint32_t row :
         edit.old.matching(collection::Filter(where), edit.cancellation).list()) {
      found.emplace_back(edit.old.records.id(row));
    }
    return found;
  });
}

void Transaction::add(const Strings& ids, const Vectors& vectors, const Strings& metadata) {
  step([&](Edit& edit) {
    put_records(edit, ids, vectors, metadata, collection::Existing::kRefuse, {});
  });
}

std::size_t Transaction::upsert(const Strings& ids, const Vectors& vectors, const Strings& metadata,
                                const UpsertOptions& options) {
  return step([&](Edit& edit) {
    return put_records(edit, ids, vectors, metadata, collection::Existing::kReplace, options);
  });
}

std::size_t Transaction::update(const Strings& ids, const Strings& metadata,
                                const UpdateOptions& options) {
  return step([&](Edit& edit) { return update_records(edit, ids, metadata, options); });
}

std::size_t Transaction::update_where(std::string_view where, std::string_view metadata,
                                      const UpdateOptions& options) {
  return step([&](Edit& edit) { return update_matches(edit, where, metadata, options); });
}

std::size_t Transaction::modify(const ModifyOptions& options, const Modifier& modifier) {
  return step([&](Edit& edit) { return modify_records(edit, options, modifier); });
}

std::size_t Transaction::remove(const RemoveOptions& options) {
  return step([&](Edit& edit) { return remove_records(edit, options); });
}

void Transaction::set_index(std::string_view field, const IndexChoice& index) {
  step([&](Edit& edit) {
    edit.next.fields.dense(field).store().set_index_unlinked(index, edit.cancellation);
  });
}

void Transaction::add_field(std::string_view name, const Field& field) {
  step([&](Edit& edit) { edit.next.fields.add(name, field, edit.next.records, edit.task()); });
}

void Transaction::drop_field(std::string_view name) {
  step([&](Edit& edit) { edit.next.fields.drop(name, edit.next.records, edit.task()); });
}

void Transaction::set_idf(std::string_view field, bool idf) {
  step([&](Edit& edit) { edit.next.fields.set_idf(field, idf); });
}

void Transaction::set_property(std::string_view name, const std::optional<std::string>& json) {
  step([&](Edit& edit) {
    Properties changed = edit.old.properties();
    if (json) {
      changed[std::string(name)] = *json;
    } else {
      changed.erase(std::string(name));
    }
    collection::check_properties(changed);
    edit.next.set_properties(std::move(changed));
  });
}

}  // namespace nearfield
