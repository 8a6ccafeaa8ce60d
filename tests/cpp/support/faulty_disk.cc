#include "support/faulty_disk.h"

#include <algorithm>
#include <fstream>
#include <span>
#include <string_view>
#include <system_error>
#include <utility>

namespace nearfield::test {
namespace {

constexpr std::size_t kSectorBytes = 512;
constexpr std::size_t kRandomPowerCuts = 16;

std::string text_in(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void overwrite(std::string& file, std::size_t offset, std::string_view bytes) {
  file.resize(std::max(file.size(), offset + bytes.size()));
  file.replace(offset, bytes.size(), bytes);
}

/// Stores each sector of a write, or loses it, or fills it with noise.
void scatter(std::string& file, std::size_t offset, std::string_view bytes, Random& random) {
  while (!bytes.empty()) {
    std::string sector(bytes.substr(0, kSectorBytes - offset % kSectorBytes));
    const std::size_t fate = random.below(4);
    if (fate == 0) {
      std::ranges::generate(sector, [&] { return static_cast<char>(random.below(256)); });
    }
    if (fate != 1) {
      overwrite(file, offset, sector);
    }
    offset += sector.size();
    bytes.remove_prefix(sector.size());
  }
}

}  // namespace

std::string FaultyDisk::Inode::visible() const {
  std::string bytes(file.size(), '\0');
  bytes.resize(file.read(0, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

// Each edit meets its own fate, so a later one may be stored without an earlier one.
std::string FaultyDisk::Inode::torn(Random& random) const {
  std::string bytes = durable();
  for (const Edit& change : unsynced) {
    const std::size_t fate = random.below(6);
    if (fate == 0) {
      continue;
    }
    if (!change.bytes) {
      bytes.resize(change.offset);
    } else if (fate == 1) {
      overwrite(bytes, change.offset,
                change.bytes->substr(0, random.below(change.bytes->size() + 1)));
    } else if (fate == 2) {
      scatter(bytes, change.offset, *change.bytes, random);
    } else {
      overwrite(bytes, change.offset, *change.bytes);
    }
  }
  return bytes;
}

void FaultyDisk::Inode::edit(Edit change) {
  synced = durable();
  unsynced.push_back(std::move(change));
}

void FaultyDisk::Inode::sync(bool succeeds) {
  for (Edit& change : unsynced) {
    if (!succeeds) {
      change.is_forgotten = true;
    } else if (!change.bytes) {
      synced.value().resize(change.offset);
    } else if (!change.is_forgotten) {
      overwrite(synced.value(), change.offset, *change.bytes);
    }
  }
  if (succeeds) {
    unsynced.clear();
  }
}

FaultyDisk::FaultyDisk(std::filesystem::path folder) : folder_(std::move(folder)) {
  list_folder();
  platform::observe_file_changes([this](const platform::FileChange& change) {
    if (change.path == folder_ || change.path.parent_path() == folder_) {
      observe(change);
    }
  });
}

FaultyDisk::~FaultyDisk() { platform::observe_file_changes(nullptr); }

void FaultyDisk::observe(const platform::FileChange& change) {
  using Kind = platform::FileChange::Kind;
  list_folder();
  const Outcome outcome = before_change ? before_change(change) : Outcome::kSucceeds;
  const auto error = [&](std::errc cause) {
    return platform::FileError("change", change.path, std::make_error_code(cause));
  };
  if (outcome == Outcome::kIsRefused) {
    throw error(std::errc::device_or_resource_busy);
  }
  if (change.kind == Kind::kSync) {
    find(change.file)->sync(outcome == Outcome::kSucceeds);
  }
  if (outcome == Outcome::kFails) {
    if (change.kind == Kind::kWrite) {
      write_half(change);
    }
    throw error(std::errc::io_error);
  }
  if (change.kind == Kind::kWrite) {
    find(change.file)->edit({change.offset, text_in(change.bytes)});
  } else if (change.kind == Kind::kTruncate) {
    find(change.file)->edit({change.offset, std::nullopt});
  } else if (change.kind == Kind::kSyncFolder) {
    listings_.erase(listings_.begin(), listings_.end() - 1);
  }
}

void FaultyDisk::write_half(const platform::FileChange& change) {
  const std::string half = text_in(change.bytes.first(change.bytes.size() / 2));
  for (const auto& [name, inode] : listings_.back()) {
    if (inode->file.id() == change.file) {
      inode->edit({change.offset, half});
      std::fstream file(folder_ / name, std::ios::in | std::ios::out | std::ios::binary);
      file.seekp(static_cast<std::streamoff>(change.offset)) << half;
    }
  }
}

void FaultyDisk::list_folder() {
  Listing listing;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder_)) {
    Inode* inode = find(platform::id_of(path).value());
    if (inode == nullptr) {
      inodes_.push_back({platform::File::open(path, platform::File::Access::kRead).value()});
      inode = &inodes_.back();
    }
    listing[path.filename().string()] = inode;
  }
  if (listings_.empty() || listing != listings_.back()) {
    listings_.push_back(std::move(listing));
  }
}

FaultyDisk::Inode* FaultyDisk::find(platform::FileId id) {
  const auto found =
      std::ranges::find(inodes_, id, [](const Inode& inode) { return inode.file.id(); });
  return found != inodes_.end() ? &*found : nullptr;
}

Image FaultyDisk::after_kill() {
  list_folder();
  Image image;
  for (const auto& [name, inode] : listings_.back()) {
    image[name] = inode->visible();
  }
  return image;
}

std::vector<Image> FaultyDisk::after_crashes(Random& random) {
  std::vector<Image> images{after_kill()};
  const auto add = [&](const Listing& listing, const auto& bytes_of) {
    Image& image = images.emplace_back();
    for (const auto& [name, inode] : listing) {
      image[name] = std::invoke(bytes_of, *inode);
    }
  };
  add(listings_.front(), &Inode::durable);
  add(listings_.back(), &Inode::durable);
  add(listings_.front(), &Inode::visible);

  Listing every_name;
  for (const Listing& listing : listings_) {
    every_name.insert(listing.begin(), listing.end());
  }
  for (std::size_t cut = 0; cut < kRandomPowerCuts; ++cut) {
    // Each name is as it was at a moment of its own.
    Listing mixed;
    for (const auto& entry : every_name) {
      const Listing& moment = listings_[random.below(listings_.size())];
      if (const auto found = moment.find(entry.first); found != moment.end()) {
        mixed.insert(*found);
      }
    }
    add(mixed, [&](const Inode& inode) { return inode.torn(random); });
  }
  return images;
}

}  // namespace nearfield::test
