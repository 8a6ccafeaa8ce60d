#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>

#include "nearfield/collection.h"
#include "server/catalog/batcher.h"

namespace nearfield::server {

/// What a collection is, apart from its records.
struct Settings {
  Fields fields{};
  std::map<std::string, std::string, std::less<>> properties{};

  friend bool operator==(const Settings&, const Settings&) = default;
};

/// An open collection of the folder. Thread-safe.
class Served {
 public:
  Served(std::string its_name, Collection opened);

  /// Loads what others have committed, and brings the next two up to date. Catalog::open calls it.
  /// Call it after a write too.
  void refresh();
  /// Neither blocks nor makes a system call. The pointer changes only if the settings do.
  [[nodiscard]] std::shared_ptr<const Settings> last_known_settings() const;
  [[nodiscard]] std::size_t last_known_size() const noexcept { return size_; }

  /// The one T that a protocol keeps with this collection. It is made from it on first use.
  template <class T>
  [[nodiscard]] T& attached() {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<void>& attachment = attachments_[typeid(T)];
    if (!attachment) {
      attachment = std::make_shared<T>(collection);
    }
    return *static_cast<T*>(attachment.get());
  }

  const std::string name;
  Collection collection;
  Batcher batcher{collection};

 private:
  std::mutex refresh_mutex_;  ///< Keeps an older refresh from overwriting a newer one.
  std::atomic<std::size_t> size_{0};
  mutable std::mutex mutex_;  ///< Guards the next two.
  std::shared_ptr<const Settings> settings_;
  std::map<std::type_index, std::shared_ptr<void>> attachments_;
};

}  // namespace nearfield::server
