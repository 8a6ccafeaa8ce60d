#include "collection/state/state_file.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "collection/records/metadata.h"
#include "collection/state/properties.h"

namespace nearfield::collection {
namespace {

using store::FrameType;

/// Applies one of the checks of a write to a log. A checksum shows only that nothing has changed
/// since it was taken.
template <class Text, class Check>
void verify_texts(const store::Changes& changes, const char* entry, std::size_t count,
                  const Text& text_at, const Check& check, Cancellation& cancellation) {
  constexpr std::size_t kAtOnce = 4096;
  for (std::size_t first = 0; first < count; first += kAtOnce) {
    cancellation.check();
    Strings texts;
    for (std::size_t i = first; i < std::min(first + kAtOnce, count); ++i) {
      texts.emplace_back(text_at(static_cast<std::uint32_t>(i)));
    }
    try {
      check(texts);
    } catch (const Error& error) {
      changes.fail_as_damaged(concat("counting from ", entry, " ", first, ", ", error.what()));
    }
  }
}

/// Includes superseded metadata, which filters parse too.
void verify_texts(const store::Changes& changes, const RecordStore& records,
                  Cancellation& cancellation) {
  verify_texts(changes, "row", records.rows(), std::bind_front(&RecordStore::id, &records),
               check_ids, cancellation);
  for (const auto& [entry, log] :
       {std::pair("row", &records.first_metadata()), std::pair("update", &records.updates())}) {
    verify_texts(
        changes, entry, log->size(), std::bind_front(&StringLog::operator[], log),
        [](const Strings& texts) { check_metadata(texts, texts.size()); }, cancellation);
  }
}

void verify_distinct_ids(const store::Changes& changes, const RecordStore& records) {
  for (std::uint32_t row = 0; row < records.rows(); ++row) {
    if (records.is_live(row) && records.find(records.id(row)) != row) {
      changes.fail_as_damaged(concat("a later row has the id of row ", row));
    }
  }
}

template <class Rows>
void write_records(store::FrameWriter& frames, const RecordStore& records, const Rows& rows) {
  std::uint64_t size = 0;
  for (const std::uint32_t row : rows) {
    size += 2 * sizeof(std::uint32_t) + records.id(row).size() + records.metadata(row).size();
  }
  if (size > 0) {
    frames.begin(FrameType::kRecords, size);
  }
  for (const std::uint32_t row : rows) {
    frames.write_text(records.id(row));
    frames.write_text(records.metadata(row));
  }
}

void write_updates(store::FrameWriter& frames, const RecordStore& records, std::size_t first) {
  const StringLog& updates = records.updates();
  std::uint64_t size = 0;
  for (std::size_t i = first; i < updates.size(); ++i) {
    size += 2 * sizeof(std::uint32_t) + updates[i].size();
  }
  if (size > 0) {
    frames.begin(FrameType::kUpdates, size);
  }
  for (std::size_t i = first; i < updates.size(); ++i) {
    frames.write(store::bytes_of(records.updated_rows()[i]));
    frames.write_text(updates[i]);
  }
}

void read_records(const store::Changes& changes, RecordStore& records) {
  const std::uint32_t old_rows = records.rows();
  std::string id;
  std::string metadata;
  for (store::Payload payload = changes.read(FrameType::kRecords);;) {
    if (const platform::Mapping frame = payload.take_mapped(1, SIZE_MAX); !frame.bytes.empty()) {
      if (!records.add_mapped(frame)) {
        changes.fail_as_damaged("a frame is shorter than it says");
      }
    } else if (payload.at_end()) {
      break;
    } else {
      payload.read_text(id);
      payload.read_text(metadata);
      records.add(id, metadata);
    }
  }
  for (store::Payload payload = changes.read(FrameType::kUpdates); !payload.at_end();) {
    const std::uint32_t row = changes.readers_row(payload.read<std::uint32_t>());
    if (row >= records.rows()) {
      changes.fail_as_damaged("its updates do not agree with its rows");
    }
    payload.read_text(metadata);
    records.update(row, metadata);
  }
  store::Payload payload = changes.read(FrameType::kTombstones);
  std::vector<bool> is_deleted(payload.size() > 0 ? records.rows() : 0);
  while (!payload.at_end()) {
    const std::uint32_t row = changes.readers_row(payload.read<std::uint32_t>());
    if (row >= is_deleted.size()) {
      changes.fail_as_damaged("its deletions do not agree with its rows");
    }
    if (is_deleted[row] || (row < old_rows && !records.is_live(row))) {
      changes.fail_as_damaged(concat("row ", row, " is deleted twice"));
    }
    is_deleted[row] = true;
    records.remove(row);
  }
}

}  // namespace

void save_state(store::FrameWriter& frames, State& state, const State* saved,
                const Progress& progress, Cancellation& cancellation) {
  const RecordStore none;
  const RecordStore& old = saved != nullptr ? saved->records : none;
  const RecordStore& records = state.records;
  write_records(frames, records, std::views::iota(old.rows(), records.rows()));
  if (saved != nullptr) {
    write_updates(frames, records, old.updates().size());
  }
  if (const std::span added = records.tombstones().subspan(old.tombstones().size());
      !added.empty()) {
    frames.add(FrameType::kTombstones, std::as_bytes(added));
  }
  state.fields.save(frames, saved != nullptr ? &saved->fields : nullptr, {progress, cancellation});
  if (saved != nullptr ? !state.has_properties_of(*saved) : !state.properties().empty()) {
    write_properties(frames, state.properties());
  }
}

void save_state(store::Draft& draft, State& state, const Progress& progress,
                Cancellation& cancellation) {
  draft.append(cancellation, [&](store::FrameWriter& frames) {
    save_state(frames, state, nullptr, progress, cancellation);
  });
}

void save_live_records(store::FrameWriter& frames, const State& state, const Progress& progress,
                       Cancellation& cancellation) {
  if (state.records.tombstones().empty()) {
    State copy = state.next();
    save_state(frames, copy, nullptr, progress, cancellation);
  } else {
    const Bitmap live = state.live_rows();
    write_records(frames, state.records, live.list());
    state.fields.save_kept(frames, live, state.records, {progress, cancellation});
    if (!state.properties().empty()) {
      write_properties(frames, state.properties());
    }
  }
}

std::uint64_t least_file_bytes(const State& state) noexcept {
  const RecordStore& records = state.records;
  return state.fields.file_bytes() + records.text_bytes() + file_bytes_of(state.properties()) +
         (2 * std::uint64_t{records.rows()} + records.tombstones().size()) * sizeof(std::uint32_t);
}

void load_changes(const store::Changes& changes, State& state, bool links, const Progress& progress,
                  Cancellation& cancellation) {
  const RecordStore before = state.records;
  read_records(changes, state.records);
  state.fields.load(changes, before, state.records, links, {progress, cancellation});
  if (changes.has(FrameType::kProperties)) {
    state.set_properties(read_properties(changes));
  }
}

State load_checked(const store::Changes& changes, bool keeps_index, const Progress& progress,
                   Cancellation& cancellation) {
  State state(FieldSet({runtime::choose_devices("cpu")}, changes, keeps_index));
  load_changes(changes, state, /*links=*/true, progress, cancellation);
  state.records.reserve();
  state.records.publish();
  verify_texts(changes, state.records, cancellation);
  verify_distinct_ids(changes, state.records);
  state.fields.for_each_store([&](const auto& store) { store.verify(cancellation); });
  return state;
}

std::size_t verify(const store::Changes& changes, const Progress& progress,
                   Cancellation& cancellation) {
  const State state = load_checked(changes, /*keeps_index=*/false, progress, cancellation);
  for (const FieldSet::Entry& entry : state.fields) {
    const auto* field = dynamic_cast<const DenseField*>(entry.store.get());
    if (field != nullptr &&
        index::VectorStore::has_damaged_graph(store::FieldChanges(changes, entry.number),
                                              field->store().corpus().size(), cancellation)) {
      changes.fail_as_damaged("its records are whole, but its graph is not; compact() rebuilds it");
    }
  }
  changes.verify_rest();
  return state.records.size();
}

}  // namespace nearfield::collection
