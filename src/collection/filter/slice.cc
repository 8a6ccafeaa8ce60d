#include "collection/filter/slice.h"

#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>

namespace nearfield::collection {
namespace {

/// SipHash-2-4 (Aumasson and Bernstein, 2012) with a key of zeros.
std::uint64_t sip_hash(std::string_view bytes) {
  std::array<std::uint64_t, 4> v{0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261,
                                 0x7465646279746573};
  const auto mix = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      v[0] += v[1];
      v[2] += v[3];
      v[1] = std::rotl(v[1], 13) ^ v[0];
      v[3] = std::rotl(v[3], 16) ^ v[2];
      v[0] = std::rotl(v[0], 32) + v[3];
      v[2] += v[1];
      v[1] = std::rotl(v[1], 17) ^ v[2];
      v[3] = std::rotl(v[3], 21) ^ v[0];
      v[2] = std::rotl(v[2], 32);
    }
  };
  for (std::size_t first = 0; first <= bytes.size(); first += 8) {
    const std::string_view block = bytes.substr(first, 8);
    std::uint64_t word = block.size() < 8 ? std::uint64_t{bytes.size()} << 56 : 0;
    for (std::size_t i = 0; i < block.size(); ++i) {
      word |= std::uint64_t{static_cast<unsigned char>(block[i])} << (8 * i);
    }
    v[3] ^= word;
    mix(2);
    v[0] ^= word;
  }
  v[2] ^= 0xFF;
  mix(4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

std::optional<std::string> integer_bytes(std::string_view id) {
  std::uint64_t integer = 0;
  std::from_chars(id.data(), id.data() + id.size(), integer);
  if (std::to_string(integer) != id) {
    return std::nullopt;
  }
  std::string bytes;
  for (int shift = 0; shift < 64; shift += 8) {
    bytes += static_cast<char>(integer >> shift);
  }
  return bytes;
}

std::optional<std::string> uuid_bytes(std::string_view id) {
  constexpr std::string_view kForm = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  if (id.size() != kForm.size()) {
    return std::nullopt;
  }
  std::string bytes;
  for (std::size_t i = 0; i < id.size(); i += 2) {
    if (kForm[i] == '-' && id[i] != '-') {
      return std::nullopt;
    }
    i += kForm[i] == '-' ? 1 : 0;
    std::uint8_t byte = 0;
    const char* const digits = id.data() + i;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) {
      return std::nullopt;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

std::uint64_t slice_hash(std::string_view id) {
  const std::optional<std::string> integer = integer_bytes(id);
  return sip_hash(integer ? *integer : uuid_bytes(id).value_or(std::string(id)));
}

}  // namespace nearfield::collection
