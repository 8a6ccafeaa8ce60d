// Event loops, TCP and TLS. network.cc is the only source that includes Asio or OpenSSL.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace nearfield::server {

/// Runs callbacks, one at a time, on the thread that calls `run`.
class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// Returns when no callback, timer, read or write is pending. Lets a callback's exception out,
  /// and may then be called again.
  void run();
  /// The only method that other threads may call.
  void post(std::function<void()> callback);
  /// Sets the loop's one timer, in place of any earlier setting.
  void set_timer(std::chrono::milliseconds delay, std::function<void()> callback);

 private:
  friend class Listener;
  class Impl;
  std::unique_ptr<Impl> impl_;
};

/// A client's connection, for use on its loop's thread. One read and one write may be pending.
class Socket {
 public:
  /// Is told when a read or a write ends, and is kept alive until then.
  class Owner {
   public:
    virtual ~Owner() = default;
    /// `bytes` is 0 if the client will send no more.
    virtual void on_read(std::size_t bytes) = 0;
    virtual void on_written(bool succeeded) = 0;
  };

  virtual ~Socket() = default;

  /// The first read also makes the TLS handshake, if the client starts one.
  virtual void read(std::span<char> space, std::shared_ptr<Owner> owner) = 0;
  /// Writes all of `bytes`, which must stay valid until then.
  virtual void write(std::string_view bytes, std::shared_ptr<Owner> owner) = 0;
  virtual void end_writing() noexcept = 0;
  /// Fails any pending read and write.
  virtual void close() noexcept = 0;
  [[nodiscard]] virtual bool is_encrypted() const noexcept = 0;
};

/// The numeric address of a host: its IPv4 one, if it has both kinds.
[[nodiscard]] std::string resolve_address(const std::string& host);
[[nodiscard]] bool is_numeric_address(std::string_view text);
/// False for a name.
[[nodiscard]] bool is_loopback_address(std::string_view text);

struct ListenerOptions {
  std::string address{};
  std::uint16_t port = 0;
  std::filesystem::path tls_cert{};  ///< If it is empty, there is no TLS.
  std::filesystem::path tls_key{};
};

/// A listening socket, for use on its loop's thread.
class Listener {
 public:
  /// Is given null if the connection could not be accepted, as when file descriptors run out.
  using Accepted = std::function<void(std::shared_ptr<Socket>)>;

  /// Throws kBusy if the port is taken, and kInvalidArgument for a bad address or certificate.
  Listener(EventLoop& loop, const ListenerOptions& options);
  ~Listener();

  [[nodiscard]] std::uint16_t port() const noexcept;
  /// Accepts one connection, whose socket then belongs to `destination`.
  void accept(EventLoop& destination, Accepted accepted);
  /// A pending `accept` then calls nothing.
  void close() noexcept;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace nearfield::server
