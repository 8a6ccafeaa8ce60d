// Serves a folder of collections over HTTP, with Qdrant's REST API. Link nearfield::server.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

namespace nearfield {

struct ServerOptions {
  /// The address to listen on. Any but a loopback address needs a key.
  std::string host = "127.0.0.1";
  std::uint16_t port = 6333;  ///< With 0, the system chooses a free one.
  std::string device = "auto";
  bool read_only = false;
  /// If either is set, every request for data must have one. `read_key` cannot write.
  /// An empty key is no key.
  std::string api_key{};
  std::string read_key{};
  /// PEM files. Give both to serve HTTPS in place of HTTP.
  std::filesystem::path tls_cert{};
  std::filesystem::path tls_key{};
  /// The largest body of a request, in MiB. An uploaded snapshot has no limit.
  std::size_t max_body_mb = 32;
  /// The process's limit on open files is raised to suit, and lowers this if it cannot be.
  std::size_t max_connections = 4096;
  /// The threads that read requests and write responses. 0 means one for each core, up to 16.
  std::size_t io_threads = 0;
  /// The time that a client has to send a request's headers, and each 64 KiB of its body.
  std::chrono::duration<double> client_timeout = std::chrono::seconds(30);
  /// How long `stop` lets requests go on, before it interrupts them.
  std::chrono::duration<double> drain_timeout = std::chrono::seconds(8);
};

/// Answers requests on threads of its own, from construction until `stop`. Thread-safe.
class Server {
 public:
  /// Creates the folder if it is missing. Each collection is its file NAME.nf. Throws
  /// kInvalidArgument for a bad option, and kBusy if the port is taken.
  explicit Server(const std::filesystem::path& folder, const ServerOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] std::uint16_t port() const noexcept;
  /// Such as "http://127.0.0.1:6333".
  [[nodiscard]] const std::string& url() const noexcept;

  /// Stops accepting connections, answers the requests in progress, and closes the collections.
  void stop() noexcept;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nearfield
