// Append-only sequences that are cheap to copy, and whose copies never see later elements.
#pragma once

#include <algorithm>
#include <cstddef>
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

/// An AppendLog of strings.
class StringLog {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return ends_.size(); }
  [[nodiscard]] std::size_t bytes() const noexcept { return characters_.bytes() + ends_.bytes(); }

  [[nodiscard]] std::string_view operator[](std::size_t index) const noexcept {
    const std::size_t start = index > 0 ? ends_.span()[index - 1] : 0;
    return {characters_.span().data() + start, ends_.span()[index] - start};
  }

  /// Makes room for `count` strings in all, if the further ones are as long as those so far.
  void reserve(std::size_t count) {
    characters_.reserve(size() > 0 ? (characters_.size() / size() + 1) * count : 0);
    ends_.reserve(count);
  }
  void push_back(std::string_view text) {
    characters_.append(text);
    ends_.push_back(characters_.size());
  }

 private:
  AppendLog<char> characters_;
  AppendLog<std::size_t> ends_;
};

}  // namespace nearfield
