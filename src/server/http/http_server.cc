#include "server/http/http_server.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/platform/host.h"
#include "base/platform/open_files.h"
#include "server/http/upload.h"

namespace nearfield::server {
namespace {

using std::chrono::milliseconds;

constexpr std::size_t kSurplusConnections = 64;
/// How many bodies of the largest size may be in memory at once.
constexpr std::size_t kBufferedBodies = 16;
/// Writes that wait together share a sync, so there are more threads for them than cores.
constexpr std::size_t kWriterThreads = 32;

std::size_t usable_cores() { return std::max<std::size_t>(platform::allowed_cores(), 1); }

ServerOptions checked_options(const ServerOptions& options) {
  constexpr std::chrono::hours kDay{24};
  if (options.tls_cert.empty() != options.tls_key.empty()) {
    refuse("TLS needs both a certificate and its key: give --tls-cert and --tls-key");
  }
  if (options.max_body_mb < 1 || options.max_body_mb > 4000) {
    refuse("--max-body-mb must be from 1 to 4000");
  }
  if (options.max_connections < 1 || options.max_connections > 1'000'000) {
    refuse("--max-connections must be from 1 to 1000000");
  }
  if (options.io_threads > 256) {
    refuse("--io-threads must be at most 256");
  }
  for (const auto timeout : {options.client_timeout, options.drain_timeout}) {
    if (!(timeout.count() > 0) || timeout > kDay) {
      refuse("--client-timeout and --drain-timeout must be more than 0 seconds, and at most a day");
    }
  }
  return options;
}

/// Connections may take three quarters of the process's files. Collections need the others.
std::size_t connection_limit(std::size_t wanted) {
  const std::size_t files = platform::allow_open_files(2 * wanted + 1024);
  return std::min(wanted, files / 4 * 3 - std::min(files / 4, kSurplusConnections));
}

void run_to_the_end(EventLoop& loop) noexcept {
  while (true) {
    try {
      loop.run();
      return;
    } catch (const std::exception& error) {  // Such as a lack of memory, for one connection.
      write_log(LogLevel::kWarning, error.what());
    }
  }
}

std::string prometheus_gauge(std::string_view name, std::string_view help, std::size_t value) {
  return concat("# HELP ", name, ' ', help, "\n# TYPE ", name, " gauge\n", name, ' ', value, '\n');
}

}  // namespace

HttpServer::HttpServer(const ServerOptions& options)
    : options_(checked_options(options)),
      address_(resolve_address(options.host)),
      guard_(options, address_),
      listener_(accepting_, {.address = address_,
                             .port = options.port,
                             .tls_cert = options.tls_cert,
                             .tls_key = options.tls_key}) {}

HttpServer::~HttpServer() { stop(); }

void HttpServer::start(Routes routes, ErrorPage error_page, const std::filesystem::path& folder) {
  if (!options_.read_only) {
    Upload::remove_abandoned(folder);
  }
  const std::size_t max_body_bytes = options_.max_body_mb << 20;
  // NOLINTNEXTLINE(modernize-make-unique): it cannot take designated initialisers.
  service_.reset(new Service{
      .guard = guard_,
      .router = Router(std::move(routes)),
      .error_page = error_page,
      .folder = folder,
      .max_body_bytes = max_body_bytes,
      .client_timeout = std::chrono::ceil<milliseconds>(options_.client_timeout),
      .connections = Quota(connection_limit(options_.max_connections)),
      .surplus_connections = Quota(kSurplusConnections),
      .buffered_bytes = Quota(kBufferedBodies * max_body_bytes),
      .readers = Workers(std::max<std::size_t>(2 * usable_cores(), 16)),
      .writers = Workers(kWriterThreads),
  });
  io_threads_.resize(options_.io_threads == 0 ? std::min<std::size_t>(usable_cores(), 16)
                                              : options_.io_threads);
  std::ranges::generate(io_threads_, [] { return std::make_unique<IoThread>(); });
  for (const auto& thread : io_threads_) {
    sweep(*thread);
    threads_.emplace_back([&loop = thread->loop] { run_to_the_end(loop); });
  }
  accept();
  threads_.emplace_back([this] { run_to_the_end(accepting_); });
}

void HttpServer::accept() {
  IoThread& thread = *io_threads_[accepted_++ % io_threads_.size()];
  listener_.accept(thread.loop, [this, &thread](std::shared_ptr<Socket> socket) {
    if (!socket) {
      accepting_.set_timer(milliseconds(20), [this] { accept(); });
      return;
    }
    accept();
    thread.loop.post([this, &thread, socket = std::move(socket)] {
      if (!service_->is_draining) {
        std::make_shared<Connection>(*service_, thread, socket)->start();
      }
    });
  });
}

void HttpServer::sweep(IoThread& thread) {
  const auto now = Connection::Clock::now();
  const bool is_draining = service_->is_draining;
  if (is_draining && thread.connections.empty()) {
    thread.loop.set_timer(milliseconds(0), [] {});
    return;
  }
  thread.loop.set_timer(milliseconds(is_draining ? 5 : 250), [this, &thread] { sweep(thread); });
  if (is_draining && now >= drain_deadline_) {
    service_->is_out_of_time = true;
  }
  for (Connection* const connection : thread.connections) {
    connection->check_deadline(now);
  }
}

void HttpServer::stop() noexcept {
  if (threads_.empty()) {
    return;
  }
  drain_deadline_ =
      Connection::Clock::now() + std::chrono::ceil<milliseconds>(options_.drain_timeout);
  service_->is_draining = true;
  accepting_.post([this] { listener_.close(); });
  for (const auto& thread : io_threads_) {
    thread->loop.post([this, &thread] { sweep(*thread); });
  }
  for (std::thread& thread : std::exchange(threads_, {})) {
    thread.join();
  }
  service_.reset();
}

std::string HttpServer::prometheus() const {
  Traffic total;
  for (const auto& thread : io_threads_) {
    total.add(thread->traffic);
  }
  return total.prometheus() +
         prometheus_gauge("nearfield_http_connections", "Open connections.",
                          service_->connections.used()) +
         prometheus_gauge("nearfield_http_buffered_bytes",
                          "Bytes of large requests and responses in memory.",
                          service_->buffered_bytes.used());
}

}  // namespace nearfield::server
