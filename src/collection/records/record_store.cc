#include "collection/records/record_store.h"

#include <algorithm>

namespace nearfield::collection {

std::size_t RecordStore::bytes() const noexcept {
  return ids_.bytes() + metadata_.bytes() + tombstones_.bytes() + index_->bytes();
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
}

void RecordStore::reserve() {
  if (const std::size_t capacity = index_->capacity(); rows() > capacity) {
    index_ = std::make_shared<IdIndex>(*index_, std::max(ids_.size(), capacity + capacity / 2));
  }
}

void RecordStore::publish() noexcept {
  index_->add(ids_, published_rows_);
  published_rows_ = rows();
  for (; published_tombstones_ < tombstones_.size(); ++published_tombstones_) {
    index_->set_deleted(tombstones()[published_tombstones_], published_tombstones_);
  }
}

}  // namespace nearfield::collection
