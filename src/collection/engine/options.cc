#include "collection/engine/options.h"

#include <utility>

#include "base/errors.h"
#include "collection/fields/specs.h"
#include "collection/state/properties.h"

namespace nearfield::collection {
namespace {

FieldSet with_options(const CollectionOptions& options, FieldSet empty, std::string_view holder) {
  Cancellation never;
  apply_options(options, empty, RecordStore(), {Progress(), never}, holder);
  return empty;
}

}  // namespace

State state_for(const CollectionOptions& options, Hardware hardware) {
  const Dense unnamed = store::dense_with(index::VectorStore::settings_for(options));
  State state(with_options(options, FieldSet(std::move(hardware), unnamed), "fields"));
  check_properties(options.properties);
  state.set_properties(options.properties);
  return state;
}

void apply_options(const CollectionOptions& options, FieldSet& fields, const RecordStore& records,
                   const Task& task, std::string_view holder) {
  if (options.fields.contains("") &&
      (options.dim || options.metric || options.storage || options.index || options.quantized)) {
    refuse("fields has the field \"\", so dim, metric, storage and index belong in its Dense");
  }
  check_agreement(options, std::get<Dense>(fields.unnamed().spec()), holder);
  if (index::VectorStore& store = fields.dense("").store(); options.dim && !store.dim()) {
    store = store.emptied(options.dim);
  }
  for (const auto& [name, field] : options.fields) {
    fields.add(name, field, records, task, holder);
  }
  if (options.text) {
    const FieldSet::Entry* entry = fields.find("text");
    const Field held = entry != nullptr ? entry->store->spec() : Text{};
    Text text = std::holds_alternative<Text>(held) ? std::get<Text>(held) : Text{};
    text.key = *options.text;
    fields.add("text", text, records, task, holder);
  }
  if (options.model) {
    fields.set_model(*options.model, holder);
  }
}

bool check_options(const CollectionOptions& options, const FieldSet& fields,
                   std::string_view holder) {
  const FieldSet wanted = with_options(options, fields, holder);
  for (const FieldSet::Entry& entry : wanted) {
    if (options.read_only && fields.find(entry) == nullptr) {
      refuse(holder, " has no field \"", entry.name, "\"; to add it, open the file for writing");
    }
  }
  return !wanted.has_schema_of(fields);
}

}  // namespace nearfield::collection
