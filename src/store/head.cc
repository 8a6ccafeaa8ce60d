#include "store/head.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/errors.h"
#include "store/legacy/tables.h"

namespace nearfield::store {
namespace {

constexpr std::string_view kSignature = "\x89NFLD\r\n\x1A";
constexpr std::uint64_t kFormat = 3;
/// The header and each slot have a page to themselves, so that a torn write harms only one.
constexpr std::uint64_t kPageBytes = 4096;

struct StoredHeader {
  explicit StoredHeader(const Identity& own = {}) : identity(own) {
    std::ranges::copy(kSignature, signature.begin());
    checksum = store::checksum(bytes_of(*this).first(offsetof(StoredHeader, checksum)), 0);
  }

  std::array<char, 8> signature{};
  std::uint64_t format = kFormat;
  Identity identity;
  std::uint64_t checksum = 0;
};

struct Slot {
  Position commit;
  std::uint64_t checksum;
};

Slot slot_for(Position commit, const Identity& identity) {
  return {commit, checksum(bytes_of(commit), start_of(identity).chain)};
}

template <class T>
void read_or_fail(const platform::File& file, std::uint64_t offset, T& value) {
  if (file.read(offset, std::as_writable_bytes(std::span(&value, 1))) < sizeof(T)) {
    fail_as_damaged(file.name(), "it is cut short");
  }
}

}  // namespace

FileKind kind_of(const platform::File& file) {
  std::array<char, legacy::kSignatureBytes> buffer{};
  const std::string_view start(buffer.data(),
                               file.read(0, std::as_writable_bytes(std::span(buffer))));
  if (start.empty()) {
    return FileKind::kEmpty;
  }
  if (kSignature.starts_with(start.substr(0, kSignature.size()))) {
    return FileKind::kCollection;
  }
  return legacy::has_signature(start) ? FileKind::kLegacy : FileKind::kForeign;
}

Identity read_identity(const platform::File& file) {
  StoredHeader header;
  read_or_fail(file, 0, header);
  const bool is_intact =
      header.checksum == checksum(bytes_of(header).first(offsetof(StoredHeader, checksum)), 0);
  if (header.format > kFormat) {
    fail_as_newer(file.name(), concat("format ", header.format, is_intact ? "" : " or is damaged"));
  }
  if (!is_intact || header.checksum != StoredHeader(header.identity).checksum) {
    fail_as_damaged(file.name(), "its header has a wrong checksum");
  }
  return header.identity;
}

std::uint64_t writers_mark(const std::filesystem::path& path, const Identity& identity) {
  const std::u8string name = path.filename().u8string();
  return checksum(std::as_bytes(std::span(name)), identity.id) >> 2;
}

bool has_writers_mark(const platform::File& file) {
  StoredHeader header;
  return file.read(0, std::as_writable_bytes(std::span(&header, 1))) == sizeof(header) &&
         platform::FolderMark::exists(file.name().parent_path(),
                                      writers_mark(file.name(), header.identity));
}

Position start_of(const Identity& identity) {
  return {3 * kPageBytes, StoredHeader(identity).checksum};
}

Head Head::read(const platform::File& file) {
  Head head{.identity = read_identity(file)};
  // A slot that is being written fails its checksum. A reader that is slow enough could meet that
  // in both, one after the other, so it looks again before it calls the file damaged.
  for (int attempt = 0; attempt < 3 && head.durable.end == 0; ++attempt) {
    for (const unsigned index : {0U, 1U}) {
      Slot slot{};
      read_or_fail(file, (1 + index) * kPageBytes, slot);
      if (slot.checksum == slot_for(slot.commit, head.identity).checksum &&
          slot.commit.end > std::max(head.durable.end, 3 * kPageBytes)) {
        head.durable = slot.commit;
        head.older_slot = 1 - index;
      }
    }
  }
  if (head.durable.end == 0) {
    fail_as_damaged(file.name(), "both slots of its header have a wrong checksum");
  }
  return head;
}

void Head::advance(const platform::File& file, Position commit) {
  file.write((1 + older_slot) * kPageBytes, bytes_of(slot_for(commit, identity)));
  durable = commit;
  older_slot = 1 - older_slot;
}

Head start_file(const platform::File& file, const Identity& identity) {
  file.write(0, bytes_of(StoredHeader(identity)));
  return {.identity = identity, .durable = start_of(identity)};
}

}  // namespace nearfield::store
