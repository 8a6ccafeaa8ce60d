#include "target.h"

#include <array>
#include <fstream>
#include <stdexcept>

#include "nearfield/stats.h"

namespace nearfield::fuzz {

std::span<const Target> targets() {
  static const std::array all{
      filter_target(), collection_target(), legacy_target(), hnswlib_target(),
#ifdef NEARFIELD_STORED_MODEL
      conllu_target(), model_target(),
#endif
#ifdef NEARFIELD_HAS_SERVER
      qdrant_target(),
#endif
  };
  return all;
}

void require(bool holds, const char* promise) {
  if (!holds) {
    throw std::logic_error(std::string("a promise is broken: ") + promise);
  }
}

bool succeeds(ErrorCode refusal, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    if (error.code() != refusal) {
      throw;
    }
    return false;
  }
}

void require_modest_memory() {
  constexpr std::size_t kMostBytes = std::size_t{128} << 20;
  const std::vector<MemoryStats> devices = stats().memory;
  reset_stats();
  for (const MemoryStats& memory : devices) {
    require(memory.peak <= kMostBytes, "a small file takes little memory");
  }
}

std::string read_file(const std::filesystem::path& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

std::vector<std::string_view> split(std::string_view text, std::string_view mark) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(mark); end != std::string_view::npos; end = text.find(mark)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + mark.size());
  }
  parts.push_back(text);
  return parts;
}

}  // namespace nearfield::fuzz
