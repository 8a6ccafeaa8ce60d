#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/cancellation.h"
#include "input/batch.h"

namespace nearfield::semantics {

/// Where a text comes from, for messages.
struct Origin {
  std::string name{};
  std::uint64_t line = 1;  ///< The number of its first line. Parsing advances it.
};

/// Checks whole sentences of CoNLL-U, and makes their trees. Unless `skip_bad`, throws
/// kInvalidArgument for the first malformed one.
[[nodiscard]] std::shared_ptr<detail::Batch> parse_conllu(std::string text, Origin& origin,
                                                          bool skip_bad,
                                                          Cancellation& cancellation);

/// The position after the last blank line; 0 if there is none.
[[nodiscard]] std::size_t end_of_whole_sentences(std::string_view text);

}  // namespace nearfield::semantics
