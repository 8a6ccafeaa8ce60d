#include "server/http/router.h"

#include <simdjson.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace nearfield::server {
namespace {

/// In the order of Verb.
constexpr std::array<std::string_view, 5> kMethodNames{"GET", "POST", "PUT", "PATCH", "DELETE"};

/// Removes the text up to the first separator, and the separator, and returns that text.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

/// The segments of a target's path. A slash at its end adds none.
std::vector<std::string_view> path_segments(std::string_view target) {
  constexpr std::size_t kUsualCount = 8;
  std::vector<std::string_view> segments;
  segments.reserve(kUsualCount);
  for (std::string_view path = take_until(target, '?'); !path.empty();) {
    segments.push_back(take_until(path, '/'));
  }
  return segments;
}

bool is_placeholder(std::string_view segment) { return segment.starts_with('{'); }

std::string percent_decoded(std::string_view text, char meaning_of_plus) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at] == '+' ? meaning_of_plus : text[at];
      continue;
    }
    const std::string_view digits = text.substr(at + 1, 2);
    unsigned byte = 0;
    const char* const end =
        std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
    if (end - digits.data() != 2) {
      refuse("the URL has a % without two hexadecimal digits after it; write a % itself as %25");
    }
    decoded += static_cast<char>(byte);
    at += 2;
  }
  if (!simdjson::validate_utf8(decoded.data(), decoded.size())) {
    refuse("the URL must be UTF-8, once it is percent-decoded");
  }
  return decoded;
}

}  // namespace

std::string_view name_of(Verb verb) { return kMethodNames.at(static_cast<std::size_t>(verb)); }

Router::Router(Routes routes) : routes_(std::move(routes)) {
  std::ranges::stable_sort(routes_, [](const Route& left, const Route& right) {
    return std::ranges::lexicographical_compare(path_segments(left.pattern),
                                                path_segments(right.pattern), {}, is_placeholder,
                                                is_placeholder);
  });
  for (const Route& route : routes_) {
    patterns_.push_back(path_segments(route.pattern));
  }
}

const Route* Router::find(std::string_view method, std::string_view target) const {
  const auto* const name = std::ranges::find(kMethodNames, method == "HEAD" ? "GET" : method);
  const auto verb = static_cast<Verb>(name - kMethodNames.begin());
  const std::vector<std::string_view> segments = path_segments(target);
  const auto matches = [](std::string_view wanted, std::string_view given) {
    return is_placeholder(wanted) ? !given.empty() : wanted == given;
  };
  for (std::size_t index = 0; index < routes_.size(); ++index) {
    if (routes_[index].verb == verb && std::ranges::equal(patterns_[index], segments, matches)) {
      return &routes_[index];
    }
  }
  return nullptr;
}

std::string Router::methods_of(std::string_view target) const {
  std::string methods;
  for (const std::string_view method : kMethodNames) {
    if (find(method, target) != nullptr) {
      methods.append(methods.empty() ? "" : ", ").append(method);
    }
  }
  return methods;
}

void read_target(const Route& route, std::string_view target, Request& request) {
  std::string_view path = take_until(target, '?');
  for (std::string_view pattern = route.pattern; !pattern.empty();) {
    const std::string_view segment = take_until(path, '/');
    if (is_placeholder(take_until(pattern, '/'))) {
      request.segments.push_back(percent_decoded(segment, '+'));
    }
  }
  while (!target.empty()) {
    std::string_view value = take_until(target, '&');
    const std::string_view name = take_until(value, '=');
    request.parameters[percent_decoded(name, ' ')] = percent_decoded(value, ' ');
  }
}

}  // namespace nearfield::server
