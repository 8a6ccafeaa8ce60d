// Builds the text of `where` filters. Each result has at most one member, and nests as little as
// it can, since a collection limits that.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nearfield::server::qdrant::where {

inline constexpr std::string_view kEverything = "{}";
inline constexpr std::string_view kNothing = R"({"$not":{}})";

/// {name: json}. Only `name` is escaped.
[[nodiscard]] std::string member(std::string_view name, std::string_view json);
/// {key: {name: json}}
[[nodiscard]] std::string test(std::string_view key, std::string_view name, std::string_view json);

/// The parts of these three must be results of the functions here.
[[nodiscard]] std::string all(const std::vector<std::string>& parts);
[[nodiscard]] std::string any(const std::vector<std::string>& parts);
[[nodiscard]] std::string negation(std::string_view part);

}  // namespace nearfield::server::qdrant::where
