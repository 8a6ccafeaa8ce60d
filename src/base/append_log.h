// Append-only sequences that are cheap to copy, and whose copies never see later elements.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

namespace nearfield {

/// Copies share the memory. Appending writes past their ends, so other threads may read them
/// meanwhile. Only the longest copy that is still in use may be appended to.
template <class T>
class AppendLog {
 public:
  [[nodiscard]] std::span<const T> span() const noexcept { return {elements_.get(), size_}; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::size_t bytes() const noexcept { return capacity_ * sizeof(T); }

  void reserve(std::size_t capacity) {
    if (capacity > capacity_) {
      std::shared_ptr<T[]> grown = std::make_unique_for_overwrite<T[]>(capacity);
      std::ranges::copy(span(), grown.get());
      elements_ = std::move(grown);
      capacity_ = capacity;
    }
  }
  void append(std::span<const T> more) {
    if (size_ + more.size() > capacity_) {
      reserve(std::max(size_ + more.size(), capacity_ + capacity_ / 2));
    }
    std::ranges::copy(more, elements_.get() + size_);
    size_ += more.size();
  }
  void push_back(const T& element) { append({&element, 1}); }

 private:
  std::shared_ptr<T[]> elements_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

/// An AppendLog of strings, which never move. Each is an *entry*: a 4-byte length and that much
/// text, in the log's own memory or in a mapped file.
class StringLog {
 public:
  static constexpr std::size_t kLengthBytes = sizeof(std::uint32_t);

  [[nodiscard]] static std::string_view text_of(const char* entry) noexcept {
    std::uint32_t length = 0;
    std::memcpy(&length, entry, kLengthBytes);
    return {entry + kLengthBytes, length};
  }

  [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }
  /// Its own memory.
  [[nodiscard]] std::size_t bytes() const noexcept { return own_bytes_ + entries_.bytes(); }

  [[nodiscard]] std::string_view operator[](std::size_t index) const noexcept {
    return text_of(entries_.span()[index]);
  }

  void reserve(std::size_t count) { entries_.reserve(count); }
  void push_back(std::string_view text) {
    const std::size_t size = kLengthBytes + text.size();
    if (spare_.size() < size) {
      const std::size_t bytes = std::max({size, own_bytes_ / 4, std::size_t{256}});
      const std::shared_ptr<char[]> memory = std::make_unique_for_overwrite<char[]>(bytes);
      keep(memory);
      spare_ = {memory.get(), bytes};
      own_bytes_ += bytes;
    }
    const auto length = static_cast<std::uint32_t>(text.size());
    std::memcpy(spare_.data(), &length, kLengthBytes);
    std::ranges::copy(text, spare_.data() + kLengthBytes);
    adopt(spare_.data());
    spare_ = spare_.subspan(size);
  }

  /// Appends an entry where it is. Its memory must have been given to `keep`.
  void adopt(const char* entry) { entries_.push_back(entry); }
  void keep(const std::shared_ptr<const void>& memory) { owners_.push_back(memory); }

 private:
  AppendLog<const char*> entries_;
  AppendLog<std::shared_ptr<const void>> owners_;
  std::span<char> spare_;
  std::size_t own_bytes_ = 0;
};

}  // namespace nearfield
