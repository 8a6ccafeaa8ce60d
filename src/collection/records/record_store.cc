#include "collection/records/record_store.h"

#include <algorithm>

namespace nearfield::collection {

std::size_t RecordStore::bytes() const noexcept {
  const std::size_t pages = pages_ ? pages_->size() - std::ranges::count(*pages_, nullptr) : 0;
  return ids_.bytes() + metadata_.bytes() + updates_.bytes() + updated_rows_.bytes() +
         pages * sizeof(Page) + tombstones_.bytes() + index_->bytes();
}

std::string_view RecordStore::metadata(std::uint32_t row) const noexcept {
  const std::optional<std::uint32_t> update = last_update(row);
  return update ? updates_[*update] : metadata_[row];
}

std::optional<std::uint32_t> RecordStore::last_update(std::uint32_t row) const noexcept {
  const std::size_t index = row / kPageRows;
  const Page* page = pages_ && index < pages_->size() ? (*pages_)[index].get() : nullptr;
  const std::uint32_t latest = page != nullptr ? (*page)[row % kPageRows] : 0;
  return latest > 0 ? std::optional(latest - 1) : std::nullopt;
}

std::uint32_t RecordStore::find(std::string_view id) const noexcept {
  const std::uint32_t row = index_->find(ids_, id);
  return row != kNoRow && is_live(row) ? row : kNoRow;
}

Bitmap RecordStore::live_rows(const Bitmap& earlier) const {
  Bitmap live = earlier;
  live.resize(rows(), true);
  live.erase(tombstones().subspan(earlier.rows() - earlier.count()));
  return live;
}

void RecordStore::add(std::string_view id, std::string_view metadata) {
  ids_.push_back(id);
  metadata_.push_back(metadata);
  text_bytes_ += id.size() + metadata.size();
}

bool RecordStore::add_mapped(const platform::Mapping& frame) {
  metadata_.keep(frame.owner);
  std::string_view rest(reinterpret_cast<const char*>(frame.bytes.data()), frame.bytes.size());
  const auto take_entry = [&]() -> const char* {
    const char* entry = rest.data();
    if (rest.size() < StringLog::kLengthBytes ||
        StringLog::text_of(entry).size() > rest.size() - StringLog::kLengthBytes) {
      return nullptr;
    }
    text_bytes_ += StringLog::text_of(entry).size();
    rest.remove_prefix(StringLog::kLengthBytes + StringLog::text_of(entry).size());
    return entry;
  };
  while (!rest.empty()) {
    const char* id = take_entry();
    const char* metadata = take_entry();
    if (metadata == nullptr) {
      return false;
    }
    ids_.push_back(StringLog::text_of(id));  // Looking one up should never wait for the disk.
    metadata_.adopt(metadata);
  }
  return true;
}

void RecordStore::update(std::uint32_t row, std::string_view metadata) {
  // What the store that this is a copy of still shares has another owner, and is copied first.
  if (pages_.use_count() != 1) {
    pages_ = std::make_shared<Pages>(pages_ ? *pages_ : Pages());
  }
  pages_->resize(std::max<std::size_t>(pages_->size(), row / kPageRows + 1));
  std::shared_ptr<Page>& page = (*pages_)[row / kPageRows];
  if (page.use_count() != 1) {
    page = page ? std::make_shared<Page>(*page) : std::make_shared<Page>();
  }
  text_bytes_ += metadata.size() - this->metadata(row).size();
  updates_.push_back(metadata);
  updated_rows_.push_back(row);
  (*page)[row % kPageRows] = static_cast<std::uint32_t>(updates_.size());
}

void RecordStore::reserve() {
  if (const std::size_t capacity = index_->capacity(); rows() > capacity) {
    index_ = std::make_shared<IdIndex>(*index_, std::max(ids_.size(), capacity + capacity / 2));
  }
}

void RecordStore::reserve_spare() {
  const std::size_t capacity = ids_.size() + ids_.size() / 2;
  ids_.reserve(capacity);
  metadata_.reserve(capacity);
  if (capacity > index_->capacity()) {
    index_ = std::make_shared<IdIndex>(*index_, capacity);
  }
}

void RecordStore::reindex() {
  index_ = std::make_shared<IdIndex>(index_->capacity());
  published_rows_ = 0;
  published_tombstones_ = 0;
}

void RecordStore::publish() noexcept {
  index_->add(ids_, published_rows_);
  published_rows_ = rows();
  for (; published_tombstones_ < tombstones_.size(); ++published_tombstones_) {
    index_->set_deleted(tombstones()[published_tombstones_], published_tombstones_);
  }
}

}  // namespace nearfield::collection
