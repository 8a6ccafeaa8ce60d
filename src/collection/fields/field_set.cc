#include "collection/fields/field_set.h"

#include <algorithm>
#include <atomic>

#include "collection/fields/multi_field.h"
#include "collection/fields/sparse_field.h"
#include "collection/fields/specs.h"
#include "collection/fields/text_field.h"
#include "collection/fields/values.h"

namespace nearfield::collection {
namespace {

/// A field without rows. Throws kInvalidArgument for a setting that is out of range.
std::unique_ptr<FieldStore> make_field(const Field& field, bool is_named,
                                       const Hardware& hardware) {
  using index::VectorStore;
  if (const auto* dense = std::get_if<Dense>(&field)) {
    const store::Settings settings = VectorStore::settings_for(options_for(*dense));
    // Only the field "" refuses a sketch that it cannot have, since the options describe that one.
    const bool skips_sketch = is_named && compute::is_compressed(settings.storage);
    return std::make_unique<DenseField>(
        VectorStore(settings, hardware.devices, skips_sketch ? false : hardware.sketch));
  }
  if (const auto* multi = std::get_if<Multi>(&field)) {
    const auto [dim, metric, storage] = *multi;
    if (storage != Storage::kF32 && storage != Storage::kF16) {
      refuse("storage is ", to_string(storage), ", but a Multi field takes f32 or f16");
    }
    if (metric != Metric::kCosine && metric != Metric::kDot && metric != Metric::kEuclidean) {
      refuse("metric is ", to_string(metric), ", but a Multi field takes cosine, dot or euclidean");
    }
    return std::make_unique<MultiField>(VectorStore(
        VectorStore::settings_for(options_for({dim, metric, storage})), hardware.devices));
  }
  if (const auto* sparse = std::get_if<Sparse>(&field)) {
    return std::make_unique<SparseField>(*sparse);
  }
  return std::make_unique<TextField>(std::get<Text>(field));
}

std::optional<std::size_t> dim_asked_by(const Field& field) {
  if (const auto* multi = std::get_if<Multi>(&field)) {
    return multi->dim;
  }
  const auto* dense = std::get_if<Dense>(&field);
  return dense != nullptr ? dense->dim : std::nullopt;
}

void fill_in_dim(VectorField* field, std::optional<std::size_t> dim) {
  if (field != nullptr && dim && !field->store().dim()) {
    field->store() = field->store().emptied(dim);
  }
}

std::optional<Model> copy_of(const Model* model) {
  return model != nullptr ? std::optional(*model) : std::nullopt;
}

std::shared_ptr<const Model> model_in(const store::Changes& changes) {
  const std::optional<Model> model = store::read_model(changes);
  if (model && !is_valid(*model)) {
    changes.fail_as_damaged("its model has a name that it cannot have");
  }
  return model ? std::make_shared<Model>(*model) : nullptr;
}

}  // namespace

FieldSet::FieldSet(Hardware hardware, const Dense& unnamed)
    : hardware_(std::make_shared<Hardware>(std::move(hardware))) {
  put("", 0, unnamed);
}

FieldSet::FieldSet(Hardware hardware, const store::Changes& changes, bool keeps_indexes)
    : hardware_(std::make_shared<Hardware>(std::move(hardware))) {
  for (const std::uint32_t number : changes.fields()) {
    auto [name, field] = store::read_field(store::FieldChanges(changes, number));
    if (name.empty() != (number == 0) || find(name) != nullptr || !is_field_name(name)) {
      changes.fail_as_damaged(concat("field ", number, " has a name that it cannot have"));
    }
    if (auto* dense = std::get_if<Dense>(&field); dense != nullptr && !keeps_indexes) {
      dense->index = Index::kFlat;
    }
    try {
      put(name, number, field);
    } catch (const Error& error) {
      // A device that cannot hold the vectors is the caller's choice, and no fault of the file.
      if (error.code() != ErrorCode::kInvalidArgument || std::holds_alternative<Dense>(field)) {
        throw;
      }
      store::fail_as_newer(changes.name(), concat("unknown settings (", error.what(), ")"));
    }
  }
  model_ = model_in(changes);
}

template <class Make>
FieldSet::FieldSet(const FieldSet& other, const Make& make)
    : hardware_(other.hardware_), model_(other.model_) {
  entries_.reserve(other.size());
  for (const Entry& entry : other) {
    entries_.push_back({entry.name, entry.number, entry.serial, make(*entry.store)});
  }
}

FieldSet::FieldSet(const FieldSet& other)
    : FieldSet(other, [](const FieldStore& field) { return field.copy(); }) {}

FieldSet FieldSet::emptied() const {
  return {*this, [](const FieldStore& field) { return field.emptied(); }};
}

FieldSet FieldSet::compacted(std::span<const std::uint32_t> kept, const RecordStore& records,
                             const Task& task) const {
  return {*this, [&](const FieldStore& field) { return field.compacted(kept, records, task); }};
}

const FieldSet::Entry* FieldSet::find(std::string_view name) const noexcept {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found != entries_.end() ? &*found : nullptr;
}

const FieldSet::Entry* FieldSet::find(const Entry& other) const noexcept {
  const auto found = std::ranges::find(entries_, other.serial, &Entry::serial);
  return found != entries_.end() ? &*found : nullptr;
}

const FieldStore& FieldSet::at(std::string_view name) const {
  const Entry* entry = find(name);
  if (entry == nullptr) {
    std::string names;
    for (const auto& [other, field] : specs()) {
      names += concat(names.empty() ? "" : ", ", '"', other, '"');
    }
    refuse("there is no field \"", name.substr(0, kMaxFieldNameBytes), "\"; the collection has ",
           names, ", and add_field adds one");
  }
  return *entry->store;
}

const DenseField& FieldSet::dense(std::string_view name) const {
  const FieldStore& field = at(name);
  const auto* own = dynamic_cast<const DenseField*>(&field);
  if (own == nullptr) {
    refuse("the field \"", name, "\" is ", kind_of(field.spec()), ", but this needs a Dense one");
  }
  return *own;
}

Fields FieldSet::specs() const {
  Fields fields;
  for (const Entry& entry : entries_) {
    fields.emplace(entry.name, entry.store->spec());
  }
  if (size() > 1 && is_unset(fields.at(""))) {
    fields.erase("");
  }
  return fields;
}

bool FieldSet::has_schema_of(const FieldSet& other) const {
  return copy_of(model()) == copy_of(other.model()) &&
         std::ranges::equal(entries_, other.entries_, [](const Entry& one, const Entry& another) {
           return one.serial == another.serial && one.store->spec() == another.store->spec();
         });
}

bool FieldSet::is_like(const FieldSet& other) const {
  return has_schema_of(other) &&
         std::ranges::equal(entries_, other.entries_, [](const Entry& one, const Entry& another) {
           return one.vectors() == nullptr ||
                  one.vectors()->store().is_like(another.vectors()->store());
         });
}

FieldStore& FieldSet::put(std::string_view name, std::uint32_t number, const Field& field) {
  static constinit std::atomic<std::uint64_t> serials{0};
  Entry entry{std::string(name), number, ++serials,
              in_field(name, [&] { return make_field(field, !name.empty(), *hardware_); })};
  const auto old = std::ranges::find(entries_, name, &Entry::name);
  return *(old != entries_.end() ? *old = std::move(entry)
                                 : entries_.emplace_back(std::move(entry)))
              .store;
}

void FieldSet::add(std::string_view name, const Field& field, const RecordStore& records,
                   const Task& task, std::string_view holder) {
  if (!is_field_name(name)) {
    refuse("a field's name must be UTF-8, within the limit of ", kMaxFieldNameBytes, " bytes");
  }
  if (name.empty() && !std::holds_alternative<Dense>(field)) {
    refuse("the field \"\" is always Dense; give the ", kind_of(field), " field a name");
  }
  const Entry* old = find(name);
  if (old != nullptr && (!name.empty() || !is_unset(old->store->spec()) || is_unset(field))) {
    in_field(name, [&] {
      check_agreement(field, old->store->spec(), holder);
      fill_in_dim(old->vectors(), dim_asked_by(field));
    });
    return;
  }
  if (old == nullptr && size() == kMaxFields) {
    refuse("the field \"", name, "\" is past the limit of ", kMaxFields,
           " fields, which counts the field \"\"");
  }
  std::uint32_t number = 0;
  while (old == nullptr && std::ranges::count(entries_, number, &Entry::number) > 0) {
    ++number;
  }
  put(name, number, field).catch_up(RecordStore(), records, task);
}

void FieldSet::drop(std::string_view name, const RecordStore& records, const Task& task) {
  const Field old = at(name).spec();
  if (!name.empty()) {
    std::erase_if(entries_, [&](const Entry& entry) { return entry.name == name; });
    return;
  }
  model_ = nullptr;
  if (!is_unset(old)) {
    put("", 0, Dense{}).catch_up(RecordStore(), records, task);
  }
}

void FieldSet::set_idf(std::string_view name, bool idf) {
  if (const Field field = at(name).spec(); !std::holds_alternative<Sparse>(field)) {
    refuse("the field \"", name, "\" is ", kind_of(field), ", but only a Sparse one has idf");
  }
  static_cast<SparseField&>(*std::ranges::find(entries_, name, &Entry::name)->store).set_idf(idf);
}

void FieldSet::set_model(const Model& model, std::string_view holder) {
  if (!is_valid(model)) {
    refuse("a model needs a name; that and its revision must be UTF-8, within the limit of ",
           kMaxModelNameBytes, " bytes");
  }
  if (model_) {
    check_agreement(model, *model_, holder);
  }
  if (!model_ || model_->revision.empty()) {
    model_ = std::make_shared<Model>(model);
  }
}

void FieldSet::catch_up(const RecordStore& before, const RecordStore& after, const Task& task) {
  for (const Entry& entry : entries_) {
    in_field(entry.name, [&] { entry.store->catch_up(before, after, task); });
  }
}

void FieldSet::reclaim() const noexcept {
  for (const Entry& entry : entries_) {
    entry.store->reclaim();
  }
}

void FieldSet::rescue(Cancellation& cancellation, const std::function<void()>& reload) const {
  bool is_reloaded = false;
  const std::function<void()> reload_once = [&] {
    reload();
    is_reloaded = true;
  };
  for_each_store([&](const index::VectorStore& store) {
    if (!is_reloaded) {
      store.rescue(cancellation, reload ? reload_once : nullptr);
    }
  });
}

void FieldSet::save(store::FrameWriter& frames, const FieldSet* saved, const Task& task) {
  for (const Entry& old : saved != nullptr ? std::span(saved->entries_) : std::span<Entry>()) {
    if (find(old) == nullptr) {
      frames.set_field(old.number);
      frames.add(store::FrameType::kDrop, {});
    }
  }
  for (const Entry& entry : entries_) {
    const Entry* old = saved != nullptr ? saved->find(entry) : nullptr;
    frames.set_field(entry.number);
    if (const Field field = entry.store->spec(); old == nullptr || old->store->spec() != field) {
      frames.add(store::FrameType::kSchema, store::encode_schema(entry.name, field));
    }
    entry.store->save(frames, old != nullptr ? old->store.get() : nullptr, task);
  }
  if (copy_of(model()) != copy_of(saved != nullptr ? saved->model() : nullptr)) {
    frames.add(store::FrameType::kModel, store::encode_model(copy_of(model())));
  }
}

void FieldSet::save_kept(store::FrameWriter& frames, const Bitmap& kept, const RecordStore& records,
                         const Task& task) const {
  for (const Entry& entry : entries_) {
    frames.set_field(entry.number);
    frames.add(store::FrameType::kSchema, store::encode_schema(entry.name, entry.store->spec()));
    entry.store->save_kept(frames, kept, records, task);
  }
  if (model_) {
    frames.add(store::FrameType::kModel, store::encode_model(*model_));
  }
}

void FieldSet::load(const store::Changes& changes, const RecordStore& before,
                    const RecordStore& after, bool links, const Task& task) {
  for (const std::uint32_t number : changes.fields()) {
    if (std::ranges::count(entries_, number, &Entry::number) == 0) {
      changes.fail_as_damaged(concat("field ", number, " has no schema"));
    }
  }
  for (const Entry& entry : entries_) {
    const store::FieldChanges own(changes, entry.number);
    if (VectorField* field = entry.vectors()) {
      field->load_rows(own, after.rows(), links, task);
    } else {
      entry.store->load(own, before, after, task);
    }
  }
  if (changes.has(store::FrameType::kModel)) {
    model_ = model_in(changes);
  }
}

std::size_t FieldSet::bytes(bool on_host) const {
  std::size_t total = 0;
  for (const Entry& entry : entries_) {
    total += entry.store->bytes(on_host);
  }
  return total;
}

std::uint64_t FieldSet::file_bytes() const noexcept {
  std::uint64_t total = 0;
  for (const Entry& entry : entries_) {
    total += entry.store->file_bytes();
  }
  return total;
}

}  // namespace nearfield::collection
