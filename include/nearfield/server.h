// Serves a folder of collections over HTTP, with Qdrant's REST API. Link nearfield::server.
#pragma once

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
  std::string api_key{};
  std::string read_key{};
};

/// Answers requests on threads of its own, from construction until `stop`. Thread-safe.
class Server {
 public:
  /// Creates the folder if it is missing. Each collection is its file NAME.nf.
  explicit Server(const std::filesystem::path& folder, const ServerOptions& options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] std::uint16_t port() const noexcept;

  /// Stops accepting connections, answers the requests in progress, and closes the collections.
  void stop() noexcept;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nearfield
