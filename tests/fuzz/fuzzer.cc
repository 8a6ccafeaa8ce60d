// libFuzzer's entry points. NEARFIELD_FUZZ_TARGET names the target, and if NEARFIELD_FUZZ_SEEDS
// names a folder, the target's seeds are written there first.
#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <limits>
#include <random>

#include "nearfield/devices.h"
#include "target.h"

namespace {

using nearfield::fuzz::Target;

const Target& chosen_target() {
  const char* name = std::getenv("NEARFIELD_FUZZ_TARGET");
  const std::span<const Target> all = nearfield::fuzz::targets();
  const auto target = std::ranges::find(all, name != nullptr ? name : "", &Target::name);
  if (target == all.end()) {
    std::cerr << "NEARFIELD_FUZZ_TARGET must name a target; scripts/fuzz lists them\n";
    std::exit(2);
  }
  return *target;
}

/// A row number, a count, or a float at the edge of some range.
std::uint32_t telling_word(std::minstd_rand& chance) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array kFloats{-0.0F, 1e-30F, 1e5F,          1e9F,
                               1e18F, -1e18F, Limits::max(), Limits::infinity()};
  const std::array<std::size_t, 6> choices{
      chance() % 4,   chance() % 12,
      chance() % 300, (1U << chance() % 32) - chance() % 2,
      UINT32_MAX,     std::bit_cast<std::uint32_t>(kFloats[chance() % kFloats.size()])};
  return static_cast<std::uint32_t>(choices[chance() % choices.size()]);
}

/// Words are counted from the end of a part, since texts of any length come first.
void change_word(std::span<char> input, std::string_view mark, std::minstd_rand& chance) {
  const std::string_view whole(input.data(), input.size());
  const std::vector parts = mark.empty() ? std::vector{whole} : nearfield::fuzz::split(whole, mark);
  const std::string_view part = parts[chance() % parts.size()];
  const std::uint32_t word = telling_word(chance);
  if (const std::size_t words = part.size() / sizeof(word); words > 0) {
    const std::size_t end = part.data() - whole.data() + part.size();
    std::memcpy(&input[end - (1 + chance() % words) * sizeof(word)], &word, sizeof(word));
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  nearfield::configure({.threads = 1});  // So that an input always takes the same path.
  if (const char* folder = std::getenv("NEARFIELD_FUZZ_SEEDS")) {
    std::size_t number = 0;
    for (const std::string& seed : chosen_target().seeds()) {
      const std::string name = "seed-" + std::to_string(number++);
      std::ofstream(std::filesystem::path(folder) / name, std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

// Most of libFuzzer's own mutations shift bytes, which a binary format refuses at once.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  static const Target& target = chosen_target();
  std::minstd_rand chance(seed);
  if (!target.is_binary || chance() % 3 == 0) {
    return LLVMFuzzerMutate(data, size, most);
  }
  change_word({reinterpret_cast<char*>(data), size}, target.mark, chance);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Target& target = chosen_target();
  target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
