#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "server/http/exchange.h"
#include "server/http/network.h"
#include "server/http/parser.h"
#include "server/http/service.h"
#include "server/http/traffic.h"

namespace nearfield::server {

class Connection;

/// What belongs to one I/O thread.
struct IoThread {
  std::unordered_set<Connection*> connections;  ///< Each adds and removes itself.
  Traffic traffic;
  EventLoop loop;
};

/// Reads a client's requests and answers them, one at a time. It lives while it has a read, a write
/// or a job pending. A read stays pending during a job, to learn if the client goes away.
class Connection final : public Socket::Owner, public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  Connection(Service& service, IoThread& thread, std::shared_ptr<Socket> socket);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() override;

  void start();
  /// Refuses or closes the connection if its time is up. The object outlives this call.
  void check_deadline(Clock::time_point now);

 private:
  enum class Phase : std::uint8_t {
    kIdle,        ///< No byte of the next request has come.
    kHead,        ///< Reading the request's head.
    kBody,        ///< Reading its body.
    kWorking,     ///< Another thread has the exchange.
    kAnswered,    ///< The exchange has its response.
    kResponding,  ///< Between two pieces of the response.
    kLoaded,      ///< `piece_` has been read from the response's file.
    kWriting,
    kHttp2,      ///< Waiting for a gRPC call, to refuse it.
    kLingering,  ///< Discarding input until the client closes, or it might lose the response.
    kClosed,
  };

  void on_read(std::size_t bytes) override;
  void on_written(bool succeeded) override;

  void enter(Phase phase);
  /// Does all that can be done without waiting.
  void advance();
  void step();
  void read_head();
  void read_body();
  void dispatch();
  void respond();
  void continue_response();
  void refuse_request(const std::exception_ptr& thrown);

  [[nodiscard]] std::string_view unread() const noexcept;
  void read();
  void send(std::string_view bytes, Phase next);
  /// Runs `job` on another thread, and then goes on with `next`.
  void offload(Workers& workers, std::function<void()> job, Phase next);
  /// Ends kWorking. `finish` runs first, and throws if the work failed.
  void resume(const std::function<void()>& finish, Phase next);

  Service& service_;
  IoThread& thread_;
  std::shared_ptr<Socket> socket_;
  Quota::Share place_;
  Quota::Share surplus_place_;
  bool is_surplus_ = false;

  Phase phase_ = Phase::kIdle;
  Phase after_writing_ = Phase::kClosed;
  Clock::time_point deadline_;
  std::size_t bytes_since_deadline_ = 0;
  bool is_reading_ = false;
  bool keep_alive_ = false;
  std::atomic<bool> has_input_ended_{false};

  RequestParser parser_;
  std::optional<Exchange> exchange_;
  const Reply reply_;
  std::shared_ptr<Connection> self_;  ///< Set during kWorking.
  std::string_view piece_;
  std::string grpc_refusal_;

  std::size_t unread_begin_ = 0;
  std::size_t unread_end_ = 0;
  std::array<char, 2 * RequestParser::kMaxHeadBytes> input_;
};

}  // namespace nearfield::server
