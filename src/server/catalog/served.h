#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <typeindex>
#include <utility>

#include "nearfield/collection.h"
#include "server/catalog/batcher.h"

namespace nearfield::server {

/// An open collection of the folder. Thread-safe.
class Served {
 public:
  Served(std::string its_name, Collection opened)
      : name(std::move(its_name)), collection(std::move(opened)) {}

  /// The number of records. It neither blocks nor makes a system call.
  [[nodiscard]] std::size_t last_known_size() const {
    return collection.last_known_snapshot().size();
  }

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
  std::mutex mutex_;
  std::map<std::type_index, std::shared_ptr<void>> attachments_;
};

}  // namespace nearfield::server
