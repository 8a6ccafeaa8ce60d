#include "server/http/network.h"

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <fstream>
#include <optional>
#include <utility>

#include "base/errors.h"

namespace nearfield::server {
namespace {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using Failure = boost::system::error_code;
// Naming the executor saves a virtual call and an allocation in each operation.
using Executor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<Tcp, Executor>;

class AsioSocket final : public Socket {
 public:
  AsioSocket(TcpSocket socket, asio::ssl::context* offered_tls)
      : tcp_(std::move(socket)), offered_tls_(offered_tls) {
    Failure ignored;
    tcp_.set_option(Tcp::no_delay(true), ignored);
  }

  void read(std::span<char> space, std::shared_ptr<Owner> owner) override {
    if (offered_tls_ != nullptr) {
      look_for_handshake(space, std::move(owner));
      return;
    }
    const asio::mutable_buffer buffer(space.data(), space.size());
    auto done = [owner = std::move(owner)](const Failure& failure, std::size_t bytes) {
      owner->on_read(failure ? 0 : bytes);
    };
    if (tls_) {
      tls_->async_read_some(buffer, std::move(done));
    } else {
      tcp_.async_read_some(buffer, std::move(done));
    }
  }

  void write(std::string_view bytes, std::shared_ptr<Owner> owner) override {
    const asio::const_buffer buffer(bytes.data(), bytes.size());
    auto done = [owner = std::move(owner)](const Failure& failure, std::size_t /*bytes*/) {
      owner->on_written(!failure);
    };
    if (tls_) {
      asio::async_write(*tls_, buffer, std::move(done));
    } else {
      asio::async_write(tcp_, buffer, std::move(done));
    }
  }

  void end_writing() noexcept override {
    Failure ignored;
    tcp_.shutdown(TcpSocket::shutdown_send, ignored);
  }

  void close() noexcept override {
    Failure ignored;
    tcp_.close(ignored);
  }

  [[nodiscard]] bool is_encrypted() const noexcept override { return tls_.has_value(); }

 private:
  /// Peeks at the first byte, so that a client without TLS can be refused in words that it reads.
  void look_for_handshake(std::span<char> space, std::shared_ptr<Owner> owner) {
    constexpr char kHandshakeRecord = 0x16;
    auto peeked = [this, space, owner = std::move(owner)](const Failure& failure, std::size_t) {
      asio::ssl::context* const context = std::exchange(offered_tls_, nullptr);
      if (failure || space[0] != kHandshakeRecord) {
        read(space, owner);
        return;
      }
      tls_.emplace(tcp_, *context);
      tls_->async_handshake(asio::ssl::stream_base::server,
                            [this, space, owner](const Failure& refusal) {
                              refusal ? owner->on_read(0) : read(space, owner);
                            });
    };
    tcp_.async_receive(asio::mutable_buffer(space.data(), 1), TcpSocket::message_peek,
                       std::move(peeked));
  }

  TcpSocket tcp_;
  asio::ssl::context* offered_tls_;  ///< Null once the client's first byte has arrived.
  std::optional<asio::ssl::stream<TcpSocket&>> tls_;
};

asio::ssl::context load_certificate(const ListenerOptions& options) {
  using Context = asio::ssl::context;
  for (const std::filesystem::path& path : {options.tls_cert, options.tls_key}) {
    if (!std::ifstream(path)) {
      refuse("cannot read ", path.string(), ", which TLS needs");
    }
  }
  Context context(Context::tls_server);
  context.set_options(Context::no_sslv3 | Context::no_tlsv1 | Context::no_tlsv1_1 |
                      SSL_OP_NO_RENEGOTIATION);
  // OpenSSL would otherwise ask for a password on the terminal.
  context.set_password_callback([](std::size_t, Context::password_purpose) { return ""; });
  Failure failure;
  context.use_certificate_chain_file(options.tls_cert.string(), failure);
  if (failure) {
    refuse(options.tls_cert.string(), " is not a usable PEM certificate: ", failure.message());
  }
  context.use_private_key_file(options.tls_key.string(), Context::pem, failure);
  if (failure || SSL_CTX_check_private_key(context.native_handle()) != 1) {
    refuse(options.tls_key.string(), " is not the private key of ", options.tls_cert.string(),
           ", as PEM without a password");
  }
  return context;
}

std::optional<asio::ip::address> parse_address(std::string_view text) {
  Failure failure;
  const asio::ip::address address = asio::ip::make_address(std::string(text), failure);
  return failure ? std::nullopt : std::optional(address);
}

}  // namespace

std::string resolve_address(const std::string& host) {
  if (is_numeric_address(host)) {
    return host;
  }
  asio::io_context context;
  Failure failure;
  const auto found = Tcp::resolver(context).resolve(host, "0", Tcp::resolver::flags(), failure);
  if (host.empty() || failure || found.empty()) {
    refuse("the host \"", host, "\" has no address; give one such as 127.0.0.1");
  }
  const auto ipv4 = std::ranges::find_if(
      found, [](const auto& entry) { return entry.endpoint().address().is_v4(); });
  return (ipv4 == found.end() ? found.begin() : ipv4)->endpoint().address().to_string();
}

bool is_numeric_address(std::string_view text) { return parse_address(text).has_value(); }

bool is_loopback_address(std::string_view text) {
  const auto address = parse_address(text);
  return address && address->is_loopback();
}

class EventLoop::Impl {
 public:
  asio::io_context context{1};
  asio::steady_timer timer{context};
};

EventLoop::EventLoop() : impl_(std::make_unique<Impl>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() { impl_->context.run(); }

void EventLoop::post(std::function<void()> callback) {
  asio::post(impl_->context, std::move(callback));
}

void EventLoop::set_timer(std::chrono::milliseconds delay, std::function<void()> callback) {
  impl_->timer.expires_after(delay);
  impl_->timer.async_wait([callback = std::move(callback)](const Failure& cancelled) {
    if (!cancelled) {
      callback();
    }
  });
}

class Listener::Impl {
 public:
  explicit Impl(asio::io_context& context) : acceptor(context.get_executor()) {}

  asio::basic_socket_acceptor<Tcp, Executor> acceptor;
  std::optional<asio::ssl::context> tls;
  std::uint16_t port = 0;
};

Listener::Listener(EventLoop& loop, const ListenerOptions& options)
    : impl_(std::make_unique<Impl>(loop.impl_->context)) {
  if (!options.tls_cert.empty()) {
    impl_->tls.emplace(load_certificate(options));
  }
  try {
    const Tcp::endpoint endpoint(asio::ip::make_address(options.address), options.port);
    impl_->acceptor = decltype(impl_->acceptor)(impl_->acceptor.get_executor(), endpoint);
    impl_->port = impl_->acceptor.local_endpoint().port();
  } catch (const boost::system::system_error& error) {
    const bool is_taken = error.code() == asio::error::address_in_use;
    fail(is_taken ? ErrorCode::kBusy : ErrorCode::kInvalidArgument, "cannot listen on port ",
         options.port, " of ", options.address, ": ",
         is_taken ? "another program has it; stop that, or choose another port"
                  : error.code().message());
  }
}

Listener::~Listener() = default;

std::uint16_t Listener::port() const noexcept { return impl_->port; }

void Listener::accept(EventLoop& destination, Accepted accepted) {
  auto done = [this, accepted = std::move(accepted)](const Failure& failure, TcpSocket socket) {
    if (impl_->acceptor.is_open()) {
      asio::ssl::context* const tls = impl_->tls ? &*impl_->tls : nullptr;
      accepted(failure ? nullptr : std::make_shared<AsioSocket>(std::move(socket), tls));
    }
  };
  impl_->acceptor.async_accept(destination.impl_->context.get_executor(), std::move(done));
}

void Listener::close() noexcept {
  Failure ignored;
  impl_->acceptor.close(ignored);
}

}  // namespace nearfield::server
