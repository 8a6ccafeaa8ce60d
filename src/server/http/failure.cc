#include "server/http/failure.h"

#include <simdjson.h>

#include <algorithm>
#include <new>
#include <system_error>

#include "base/log.h"
#include "base/platform/file.h"

namespace nearfield::server {
namespace {

Status status_for(const Error& error) {
  const auto* const file_error = dynamic_cast<const platform::FileError*>(&error);
  if (file_error != nullptr && file_error->cause() == std::errc::no_space_on_device) {
    return Status::kInsufficientStorage;
  }
  switch (error.code()) {
    case ErrorCode::kInvalidArgument:
      return Status::kBadRequest;
    case ErrorCode::kTimeout:
      return Status::kRequestTimeout;
    case ErrorCode::kOutOfMemory:
      return Status::kInsufficientStorage;
    case ErrorCode::kBusy:
    case ErrorCode::kDeviceError:
      return Status::kUnavailable;
    case ErrorCode::kStorageError:
      break;
  }
  return Status::kInternalError;
}

Explanation explain_in_full(const std::exception_ptr& thrown) {
  const auto log = [](const std::exception& error) {
    write_log(LogLevel::kWarning, concat("a request failed: ", error.what()));
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const HttpError& error) {
    return {error.status(), error.what()};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInvalidArgument && error.code() != ErrorCode::kTimeout) {
      log(error);
    }
    return {status_for(error), error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::kInsufficientStorage, "the server is out of memory"};
  } catch (const std::exception& error) {
    log(error);
    return {Status::kInternalError, "the server failed, and its log says why"};
  }
}

/// A message may quote any amount of a client's bytes.
void make_presentable(std::string& message) {
  constexpr std::size_t kMaxBytes = 2000;
  const auto is_continuation = [](char byte) { return (byte & 0xc0) == 0x80; };
  if (message.size() > kMaxBytes) {
    const auto cut = std::find_if_not(message.begin() + kMaxBytes, message.end(), is_continuation);
    message.replace(cut, message.end(), "...");
  }
  if (!simdjson::validate_utf8(message.data(), message.size())) {
    std::ranges::replace_if(message, [](char byte) { return (byte & 0x80) != 0; }, '?');
  }
}

void replace_each(std::string& message, const std::string& old_text, std::string_view new_text) {
  std::string replaced;
  std::size_t done = 0;
  for (auto at = message.find(old_text); at != std::string::npos;
       at = message.find(old_text, done)) {
    replaced.append(message, done, at - done).append(new_text);
    done = at + old_text.size();
  }
  message.replace(0, done, replaced);
}

}  // namespace

Explanation explain(const std::exception_ptr& thrown, const std::filesystem::path& folder) {
  Explanation explanation = explain_in_full(thrown);
  if (folder.has_relative_path()) {
    replace_each(explanation.message, (folder / "").string(), "");
    replace_each(explanation.message, ' ' + folder.string(), " the served folder");
  }
  make_presentable(explanation.message);
  return explanation;
}

}  // namespace nearfield::server
