#include "store/changes.h"

#include <algorithm>

#include "base/errors.h"

namespace nearfield::store {

void fail_as_damaged(const std::filesystem::path& name, std::string_view damage) {
  fail(ErrorCode::kStorageError, name, " is damaged: ", damage);
}

void fail_as_newer(const std::filesystem::path& name, std::string_view feature) {
  fail(ErrorCode::kStorageError, name, " has ", feature,
       ", which this version of nearfield cannot read; a newer one may");
}

std::uint32_t Changes::readers_row(std::uint32_t row) const noexcept {
  const std::vector<std::uint32_t>* dropped = dropped_rows();
  if (dropped == nullptr) {
    return row;
  }
  // A dropped row comes before this one if at most `row` rows are kept before it.
  const auto end = std::ranges::partition_point(
      *dropped, [&](const std::uint32_t& one) { return one - (&one - dropped->data()) <= row; });
  return static_cast<std::uint32_t>(
      std::min<std::int64_t>(row + (end - dropped->begin()), UINT32_MAX));
}

bool Payload::at_end() {
  if (rest_.empty() && source_) {
    rest_ = source_();
    if (rest_.empty()) {
      source_ = nullptr;
    }
  }
  return rest_.empty();
}

void Payload::read(std::span<std::byte> out) {
  while (!out.empty()) {
    if (at_end()) {
      fail_as_damaged(*name_, "a frame is shorter than it says");
    }
    const std::size_t count = std::min(out.size(), rest_.size());
    std::copy_n(rest_.begin(), count, out.begin());
    rest_ = rest_.subspan(count);
    out = out.subspan(count);
  }
}

void Payload::read_text(std::string& text) {
  const auto size = read<std::uint32_t>();
  if (size > size_) {
    fail_as_damaged(*name_, "a frame is shorter than it says");
  }
  text.resize(size);
  read(std::as_writable_bytes(std::span(text)));
}

}  // namespace nearfield::store
