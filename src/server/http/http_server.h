#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "nearfield/server.h"
#include "server/http/connection.h"
#include "server/http/network.h"
#include "server/http/service.h"

namespace nearfield::server {

/// Accepts connections, and deals them out to its I/O threads.
class HttpServer {
 public:
  /// Checks the options and takes the port, but answers nobody yet.
  explicit HttpServer(const ServerOptions& options);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// Call it once. Uploads go to `folder`.
  void start(Routes routes, ErrorPage error_page, const std::filesystem::path& folder);
  /// Returns once every connection has closed. Not for two threads at once.
  void stop() noexcept;

  [[nodiscard]] std::uint16_t port() const noexcept { return listener_.port(); }
  /// The counts of requests and connections, in Prometheus's text format. Call it from a route.
  [[nodiscard]] std::string prometheus() const;

 private:
  void accept();
  /// Checks the deadlines of a thread's connections, now and every so often, until the server has
  /// stopped. That is cheaper than a timer for each read and write.
  void sweep(IoThread& thread);

  const ServerOptions options_;
  const std::string address_;
  const Guard guard_;
  std::vector<std::unique_ptr<IoThread>> io_threads_;
  EventLoop accepting_;
  Listener listener_;
  std::size_t accepted_ = 0;
  std::unique_ptr<Service> service_;
  std::chrono::steady_clock::time_point drain_deadline_;  ///< Set before Service::is_draining.
  std::vector<std::thread> threads_;
};

}  // namespace nearfield::server
