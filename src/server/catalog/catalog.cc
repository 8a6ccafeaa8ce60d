// No thread watches the folder. `open` looks at a name's file each time, and leaves a *lease*, with
// which `find_open` answers for a moment without looking.
#include "server/catalog/catalog.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "server/catalog/file_stamp.h"
#include "server/catalog/names.h"
#include "server/http/message.h"
#include "store/saving.h"

namespace nearfield::server {
namespace {

using LeaseClock = std::chrono::steady_clock;

constexpr std::string_view kCollectionExtension = ".nf";
/// After the first of these, one caller is sent to renew a lease. After the second, all are.
constexpr std::chrono::milliseconds kLeaseRenewal{20};
constexpr std::chrono::milliseconds kLeaseLife{50};

[[noreturn]] void fail_as_missing(std::string_view name) {
  throw HttpError(Status::kNotFound, "Not found: Collection `",
                  is_valid_name(name) ? name : "(an invalid name)", "` doesn't exist!");
}

[[noreturn]] void fail_as_taken(std::string_view name) {
  throw HttpError(Status::kConflict, "Wrong input: Collection `", name, "` already exists!");
}

}  // namespace

class Catalog::Impl {
 public:
  Impl(const std::filesystem::path& its_folder, std::string device, bool read_only)
      : folder(std::filesystem::weakly_canonical(std::filesystem::absolute(its_folder))),
        is_read_only(read_only),
        device_(std::move(device)) {}

  [[nodiscard]] bool has_collection(std::string_view name) const {
    return has_file(folder, name, kCollectionExtension);
  }
  [[nodiscard]] std::filesystem::path path_of(std::string_view name) const {
    return file_in(folder, name, kCollectionExtension);
  }

  /// The name of the collection with that name or alias.
  [[nodiscard]] std::optional<std::string> resolve(std::string_view name) const {
    if (has_collection(name)) {
      return std::string(name);
    }
    const Aliases aliases = read_aliases(folder);
    const auto alias = aliases.find(name);
    return alias != aliases.end() && has_collection(alias->second) ? std::optional(alias->second)
                                                                   : std::nullopt;
  }

  std::shared_ptr<Served> open(std::string_view name) {
    const std::uint64_t revocations = revocations_;
    const std::optional<std::string> target = resolve(name);
    std::shared_ptr<Served> served = target ? load(*target) : nullptr;
    if (!served) {
      forget_removed();
      fail_as_missing(name);
    }
    served->collection.refresh();
    const std::scoped_lock lock(mutex_);
    if (revocations == revocations_) {
      leases_.insert_or_assign(std::string(name), Lease{served, LeaseClock::now()});
    }
    return served;
  }

  std::shared_ptr<Served> find_open(std::string_view name) {
    const LeaseClock::time_point now = LeaseClock::now();
    const std::scoped_lock lock(mutex_);
    const auto found = leases_.find(name);
    if (found == leases_.end()) {
      return nullptr;
    }
    Lease& lease = found->second;
    const bool must_renew = now - lease.start > kLeaseRenewal && !std::exchange(lease.is_due, true);
    return must_renew || now - lease.start > kLeaseLife ? nullptr : lease.served.lock();
  }

  std::vector<std::shared_ptr<Served>> opened() {
    std::vector<std::shared_ptr<Served>> all;
    const std::scoped_lock lock(mutex_);
    all.reserve(entries_.size());
    for (const auto& [name, entry] : entries_) {
      all.push_back(entry.served);
    }
    return all;
  }

  /// Closes a collection if `take_away` removes or renames its file, and returns whether it did.
  bool vacate(const std::string& name, const std::function<bool()>& take_away) {
    const NameTurn turn(*this, name);
    if (!take_away()) {
      return false;
    }
    if (const std::shared_ptr<Served> served = forget(name)) {
      served->collection.close();
    }
    return true;
  }

  /// Returns the collection, if it was open. The requests that have it can finish.
  std::shared_ptr<Served> forget(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    auto node = entries_.extract(name);
    if (!node) {
      return nullptr;
    }
    ++revocations_;
    leases_.clear();
    return std::move(node.mapped().served);
  }

  /// Frees the collections whose files are gone.
  void forget_removed() {
    for (const std::shared_ptr<Served>& served : opened()) {
      if (!has_collection(served->name)) {
        forget(served->name);
      }
    }
  }

  void revoke_leases() {
    const std::scoped_lock lock(mutex_);
    ++revocations_;
    leases_.clear();
  }

  const std::filesystem::path folder;
  const bool is_read_only;

 private:
  struct Entry {
    std::shared_ptr<Served> served{};
    FileStamp stamp{};
  };

  struct Lease {
    std::weak_ptr<Served> served{};
    LeaseClock::time_point start{};
    bool is_due = false;  ///< Whether a caller has been sent to renew it.
  };

  /// The right to load or drop one collection.
  class NameTurn {
   public:
    NameTurn(Impl& catalog, const std::string& name) : catalog_(catalog), name_(name) {
      std::unique_lock lock(catalog_.mutex_);
      catalog_.turn_ended_.wait(lock, [&] { return catalog_.taken_.insert(name_).second; });
    }
    NameTurn(const NameTurn&) = delete;
    NameTurn& operator=(const NameTurn&) = delete;
    ~NameTurn() {
      const std::scoped_lock lock(catalog_.mutex_);
      catalog_.taken_.erase(name_);
      catalog_.turn_ended_.notify_all();
    }

   private:
    Impl& catalog_;
    const std::string& name_;
  };

  /// Returns null if the file is gone.
  std::shared_ptr<Served> load(const std::string& name) {
    const NameTurn turn(*this, name);
    const std::optional<FileStamp> stamp = FileStamp::of(path_of(name));
    if (!stamp) {
      return nullptr;
    }
    {
      const std::scoped_lock lock(mutex_);
      if (const auto found = entries_.find(name);
          found != entries_.end() && stamp->continues(found->second.stamp)) {
        found->second.stamp = *stamp;
        return found->second.served;
      }
    }
    forget(name);
    forget_removed();
    auto served = std::make_shared<Served>(
        name, Collection(path_of(name),
                         {.device = device_, .read_only = is_read_only, .follow = is_read_only}));
    const std::scoped_lock lock(mutex_);
    entries_.insert_or_assign(name, Entry{served, *stamp});
    return served;
  }

  const std::string device_;
  std::mutex mutex_;  ///< Guards the rest. It is never held across a system call.
  std::condition_variable turn_ended_;
  std::set<std::string> taken_;  ///< The names that have a NameTurn.
  std::map<std::string, Entry> entries_;
  std::map<std::string, Lease, std::less<>> leases_;  ///< By name or alias.
  /// An `open` that overlaps a revocation leaves no lease.
  std::atomic<std::uint64_t> revocations_{0};
};

Catalog::Catalog(const std::filesystem::path& folder, std::string device, bool read_only)
    : impl_(std::make_unique<Impl>(folder, std::move(device), read_only)) {
  std::error_code unknown;
  if (!read_only) {
    create_folder(impl_->folder);
  } else if (!std::filesystem::is_directory(folder, unknown)) {
    fail(ErrorCode::kStorageError, folder, " is not a folder, and a read-only server creates none");
  }
}

Catalog::~Catalog() = default;

const std::filesystem::path& Catalog::folder() const noexcept { return impl_->folder; }

std::filesystem::path Catalog::path_of(std::string_view name) const { return impl_->path_of(name); }

void Catalog::require_writable() const {
  if (impl_->is_read_only) {
    throw HttpError(Status::kForbidden, "this server is read-only");
  }
}

std::vector<std::string> Catalog::names() const {
  impl_->forget_removed();
  return names_in(folder(), kCollectionExtension);
}

bool Catalog::contains(std::string_view name) const { return impl_->resolve(name).has_value(); }

std::string Catalog::resolve(std::string_view name) const {
  return impl_->resolve(name).value_or(std::string(name));
}

std::vector<std::shared_ptr<Served>> Catalog::opened() const {
  impl_->forget_removed();
  return impl_->opened();
}

std::shared_ptr<Served> Catalog::open(std::string_view name) { return impl_->open(name); }

std::shared_ptr<Served> Catalog::find_open(std::string_view name) { return impl_->find_open(name); }

void Catalog::create(std::string_view name, const CollectionOptions& options) {
  require_writable();
  const std::filesystem::path path = impl_->path_of(name);
  if (!contains(name)) {
    // Opening the path itself would join a collection that another process has just created.
    const TemporaryPath draft(folder());
    CollectionOptions on_cpu = options;
    on_cpu.device = "cpu";
    Collection(draft.path(), on_cpu).close();
    if (platform::rename_if_absent(draft.path(), path)) {
      platform::sync_folder(folder());
      impl_->revoke_leases();
      return;
    }
  }
  fail_as_taken(name);
}

void Catalog::restore(std::string_view name, const std::filesystem::path& backup,
                      const CallOptions& options) {
  require_writable();
  Collection::restore(backup, impl_->path_of(resolve(name)), options);
  impl_->revoke_leases();
}

bool Catalog::drop(std::string_view name, const CallOptions& options) {
  require_writable();
  Cancellation cancellation(options.timeout, options.interrupt);
  const auto remove = [&] { return store::remove_file(path_of(name), cancellation); };
  if (!impl_->has_collection(name) || !impl_->vacate(std::string(name), remove)) {
    return false;
  }
  redirect_aliases(folder(), name, std::nullopt);
  return true;
}

void Catalog::rename(std::string_view name, std::string_view new_name) {
  require_writable();
  Cancellation never;
  const auto move = [&] { return store::rename_file(path_of(name), path_of(new_name), never); };
  if (!impl_->has_collection(name)) {
    fail_as_missing(name);
  }
  if (contains(new_name) || !impl_->vacate(std::string(name), move)) {
    fail_as_taken(new_name);
  }
  redirect_aliases(folder(), name, new_name);
}

void Catalog::release(std::string_view name) { impl_->forget(resolve(name)); }

Aliases Catalog::aliases() const {
  Aliases aliases = read_aliases(folder());
  std::erase_if(aliases, [&](const auto& alias) {
    return impl_->has_collection(alias.first) || !impl_->has_collection(alias.second);
  });
  return aliases;
}

void Catalog::change_aliases(const std::function<void(Aliases&)>& change) {
  require_writable();
  rewrite_aliases(folder(), [&](Aliases& stored) {
    stored = aliases();
    change(stored);
    for (const auto& [alias, name] : stored) {
      check_name(alias);
      if (impl_->has_collection(alias)) {
        fail_as_taken(alias);
      }
      if (!impl_->has_collection(name)) {
        fail_as_missing(name);
      }
    }
  });
  impl_->revoke_leases();
}

}  // namespace nearfield::server
