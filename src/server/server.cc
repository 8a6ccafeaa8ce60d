#include "nearfield/server.h"

#include <mutex>
#include <optional>
#include <utility>

#include "server/catalog/catalog.h"
#include "server/http/http_server.h"
#include "server/qdrant/api.h"
#include "server/qdrant/wire/envelope.h"
#include "server/status/status.h"

namespace nearfield {
namespace server {

/// A server from its start to its stop.
class RunningServer {
 public:
  // The options and the port come first, so that a server that cannot start creates no folder.
  RunningServer(const std::filesystem::path& folder, const ServerOptions& options)
      : http_(options), catalog_(folder, usable_device(options.device), options.read_only) {
    Routes routes;
    add_health_routes(routes, http_);
    add_dashboard_routes(routes, catalog_);
    qdrant::add_collection_routes(routes, catalog_);
    qdrant::add_point_routes(routes, catalog_);
    qdrant::add_query_routes(routes, catalog_);
    qdrant::add_unsupported_routes(routes);
    http_.start(std::move(routes), qdrant::failure, catalog_.folder());
  }
  RunningServer(const RunningServer&) = delete;
  RunningServer& operator=(const RunningServer&) = delete;
  ~RunningServer() { http_.stop(); }

  [[nodiscard]] std::uint16_t port() const noexcept { return http_.port(); }

 private:
  /// Refuses a missing device at the start, and not at each request.
  static std::string usable_device(const std::string& device) {
    const Collection probe(CollectionOptions{.device = device});
    return device;
  }

  HttpServer http_;
  Catalog catalog_;
};

}  // namespace server

class Server::Impl {
 public:
  Impl(const std::filesystem::path& folder, const ServerOptions& options)
      : running(std::in_place, folder, options),
        port(running->port()),
        url(concat(
            options.tls_cert.empty() ? "http://" : "https://",
            options.host.find(':') == std::string::npos ? options.host : '[' + options.host + ']',
            ':', port)) {}

  std::mutex stopping;
  std::optional<server::RunningServer> running;
  const std::uint16_t port;
  const std::string url;
};

Server::Server(const std::filesystem::path& folder, const ServerOptions& options)
    : impl_(std::make_unique<Impl>(folder, options)) {}

Server::~Server() = default;

std::uint16_t Server::port() const noexcept { return impl_->port; }

const std::string& Server::url() const noexcept { return impl_->url; }

void Server::stop() noexcept {
  const std::scoped_lock lock(impl_->stopping);
  impl_->running.reset();
}

}  // namespace nearfield
