#include "support/errors.h"

#include <algorithm>
#include <string_view>

namespace nearfield::test {

::testing::AssertionResult throws(const std::function<void()>& call, const Expected& expected) {
  // scripts/coverage.py looks for this.
  ::testing::Test::RecordProperty(
      "asserts_error_" + std::to_string(static_cast<int>(expected.code)), 1);
  try {
    call();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const bool says_all = std::ranges::all_of(expected.says, [&](const std::string& part) {
      return message.find(part) != std::string_view::npos;
    });
    ::testing::AssertionResult result(error.code() == expected.code &&
                                      error.row() == expected.row && says_all);
    return result << "it throws code " << static_cast<int>(error.code()) << ", row "
                  << (error.row() ? std::to_string(*error.row()) : "none") << ": " << message;
  }
  return ::testing::AssertionFailure() << "it throws nothing";
}

}  // namespace nearfield::test
