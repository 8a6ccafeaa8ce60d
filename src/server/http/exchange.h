#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <string>

#include "server/http/response_writer.h"
#include "server/http/service.h"
#include "server/http/traffic.h"
#include "server/http/upload.h"

namespace nearfield::server {

/// One request and its response, apart from the network. For one thread at a time.
class Exchange {
 public:
  /// Other threads set `is_abandoned` once the client has gone.
  Exchange(Service& service, const std::atomic<bool>& is_abandoned);

  /// Finds the route, and throws if the head alone shows that the request must be refused.
  void admit(const Head& head, bool is_encrypted, bool is_surplus);

  /// Append to the body, and then call `check_body`, which throws if it is past a limit.
  [[nodiscard]] std::string& body() noexcept { return request_.body; }
  void check_body();
  /// Whether so much of an upload is in memory that it is time for `store_body`, which may block.
  [[nodiscard]] bool should_store_body() const noexcept;
  void store_body();

  /// As Route::try_without_blocking.
  [[nodiscard]] bool try_without_blocking(const Reply& reply) const;
  /// The threads on which to call `handle`, which answers the request, and may block.
  [[nodiscard]] Workers& workers() const noexcept;
  void handle();

  void answer(Response response);
  void answer_with_error(const std::exception_ptr& thrown);
  /// These two need an answer.
  [[nodiscard]] ResponseWriter& response() noexcept { return *response_; }
  void count_in(Traffic& traffic) const;

 private:
  [[noreturn]] void refuse_target(const Head& head);
  void make_room_for_body(std::uint64_t bytes);
  void take_memory(std::size_t bytes);
  void throw_if_unwanted() const;
  void drop_body() noexcept;

  Service& service_;
  const std::atomic<bool>& is_abandoned_;
  const Route* route_ = nullptr;
  Request request_;
  Quota::Share memory_;
  std::optional<Upload> upload_;
  std::string allowed_methods_;  ///< For a request with the wrong one.
  std::optional<ResponseWriter> response_;
};

}  // namespace nearfield::server
