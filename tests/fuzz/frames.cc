// Written from docs/reference/file-format.md, and shares no code with the library. So the seeds
// also test that the library follows its specification.
#include "frames.h"

#include <xxhash.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "target.h"

namespace nearfield::fuzz {
namespace {

constexpr std::string_view kSignature = "\x89NFLD\r\n\x1A";
constexpr std::size_t kPageBytes = 4'096;
constexpr std::size_t kFirstFrame = 3 * kPageBytes;
constexpr std::size_t kFrameHeaderBytes = 32;
constexpr std::size_t kAlignment = 16;
constexpr std::size_t kPartBytes = 65'536;
constexpr std::uint8_t kCommit = 1;
constexpr char kSetField = '\xFF';

std::size_t rounded_up(std::size_t offset, std::size_t unit) {
  return (offset + unit - 1) / unit * unit;
}

std::size_t payload_offset(std::size_t frame, std::size_t size) {
  return rounded_up(frame + kFrameHeaderBytes, size < kPartBytes ? 1 : kPageBytes);
}

std::string bytes_of(std::initializer_list<std::uint64_t> numbers) {
  return {reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(std::uint64_t)};
}

std::uint64_t checksum_of(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

/// Appends the bytes and their checksum, and returns the checksum.
std::uint64_t append_checked(std::string& file, const std::string& bytes, std::uint64_t seed) {
  const std::uint64_t checksum = checksum_of(bytes, seed);
  file += bytes + bytes_of({checksum});
  return checksum;
}

/// Returns the chain after the frame.
std::uint64_t append_frame(std::string& file, std::uint8_t type, std::uint8_t field,
                           std::string_view payload, std::uint64_t chain) {
  constexpr std::uint64_t kNonce = 7;
  const std::size_t start = file.size();
  const std::uint64_t checksum = append_checked(
      file, bytes_of({type | std::uint64_t{field} << 32, payload.size(), kNonce}), chain);
  file.resize(payload_offset(start, payload.size()));
  file += payload;
  file.resize(rounded_up(file.size(), kAlignment));
  std::string checksums;
  for (std::size_t part = 0; part * kPartBytes < payload.size(); ++part) {
    checksums +=
        bytes_of({checksum_of(payload.substr(part * kPartBytes, kPartBytes), checksum + part)});
  }
  file += checksums;
  file.resize(rounded_up(file.size(), kAlignment));
  return checksum_of(checksums, checksum);
}

}  // namespace

std::string unseal_frames(const std::filesystem::path& path) {
  const std::string file = read_file(path);
  std::string frames;
  char field = 0;
  for (std::size_t start = kFirstFrame; start < file.size() && file[start] != 0;) {
    std::uint64_t size = 0;
    std::memcpy(&size, &file[start + sizeof(size)], sizeof(size));
    const std::size_t payload = payload_offset(start, size);
    if (file[start + sizeof(std::uint32_t)] != field) {
      field = file[start + sizeof(std::uint32_t)];
      frames.append(kFrameMark).append({kSetField, field});
    }
    frames.append(kFrameMark).append(1, file[start]).append(file, payload, size);
    const std::size_t parts = rounded_up(size, kPartBytes) / kPartBytes;
    start = rounded_up(payload + size, kAlignment) + rounded_up(parts * sizeof(size), kAlignment);
  }
  return frames;
}

std::string seal_frames(std::string_view frames) {
  constexpr std::uint64_t kFormat = 3;
  constexpr std::uint64_t kId = 42;
  constexpr std::uint64_t kGeneration = 1;
  std::string file;
  const std::uint64_t header =
      append_checked(file, std::string(kSignature) + bytes_of({kFormat, kId, kGeneration}), 0);
  file.resize(kFirstFrame);
  std::uint64_t chain = header;
  bool is_committed = false;
  std::uint8_t field = 0;
  for (const std::string_view frame : split(frames, kFrameMark)) {
    if (frame.size() == 2 && frame.front() == kSetField) {
      field = frame.back();
    } else if (!frame.empty()) {
      chain = append_frame(file, frame.front(), field, frame.substr(1), chain);
      is_committed = frame.front() == kCommit;
    }
  }
  if (!is_committed) {
    chain = append_frame(file, kCommit, 0, "", chain);
  }
  std::string slot;
  append_checked(slot, bytes_of({file.size(), chain}), header);
  return file.replace(kPageBytes, slot.size(), slot);
}

}  // namespace nearfield::fuzz
