// A fuzz *target* gives bytes to one parser, and then uses whatever the parser has made of them.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nearfield/error.h"

namespace nearfield::fuzz {

struct Target {
  std::string_view name;
  /// Valid inputs, for mutation to start from.
  std::vector<std::string> (*seeds)();
  /// Returns whether the parser took the input. It throws only if the library broke a promise.
  bool (*run)(std::string_view input);
  bool is_binary = false;  ///< Made mostly of 32-bit words.
  /// What divides an input into parts that deserve equal attention, whatever their sizes.
  std::string_view mark{};
};

[[nodiscard]] std::span<const Target> targets();

/// Throws, with the promise as its message, unless that `holds`.
void require(bool holds, const char* promise);

/// Whether `work` ends without an Error of this code. Any other exception passes through.
bool succeeds(ErrorCode refusal, const std::function<void()>& work);

/// Inputs are small, so the counts in them must not have made the library take much memory.
void require_modest_memory();

[[nodiscard]] std::string read_file(const std::filesystem::path& path);

/// The parts between the marks; at least one.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, std::string_view mark);

Target collection_target();
Target conllu_target();
Target filter_target();
Target hnswlib_target();
Target legacy_target();
Target model_target();
Target qdrant_target();

}  // namespace nearfield::fuzz
