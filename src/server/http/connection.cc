#include "server/http/connection.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "server/http/http2.h"

namespace nearfield::server {
namespace {

/// A client has its timeout anew for each part of a body of this size.
constexpr std::size_t kBodyProgressBytes = std::size_t{64} << 10;
/// An idle connection lasts this many timeouts. By default that outlasts proxies' pools, which
/// would otherwise send requests on connections that are being closed.
constexpr int kIdleTimeouts = 4;
constexpr std::chrono::seconds kSurplusTimeout{2};

}  // namespace

// `input_` is left uninitialised, so that an idle connection's pages are never touched.
Connection::Connection(Service& service, IoThread& thread, std::shared_ptr<Socket> socket)
    : service_(service),
      thread_(thread),
      socket_(std::move(socket)),
      place_(service.connections),
      surplus_place_(service.surplus_connections),
      reply_([this](std::function<Response()> make) {
        thread_.loop.post([this, make = std::move(make)] {
          resume([&] { exchange_->answer(make()); }, Phase::kAnswered);
        });
      }) {
  thread_.connections.insert(this);
}

Connection::~Connection() { thread_.connections.erase(this); }

void Connection::start() {
  is_surplus_ = !place_.try_grow_to(1);
  if (!is_surplus_ || surplus_place_.try_grow_to(1)) {
    deadline_ = Clock::now() + (is_surplus_ ? kSurplusTimeout : service_.client_timeout);
    read();
  }
}

void Connection::check_deadline(Clock::time_point now) {
  const bool is_over = now >= deadline_ || service_.is_out_of_time ||
                       (phase_ == Phase::kIdle && service_.is_draining);
  if (!is_over || phase_ == Phase::kWorking) {
    return;
  }
  if ((phase_ == Phase::kHead || phase_ == Phase::kBody) && !service_.is_out_of_time) {
    refuse_request(std::make_exception_ptr(
        HttpError(Status::kRequestTimeout, "the request arrived too slowly")));
    advance();
  } else {
    enter(Phase::kClosed);
  }
}

void Connection::on_read(std::size_t bytes) {
  is_reading_ = false;
  unread_end_ += bytes;
  bytes_since_deadline_ += bytes;
  if (bytes == 0) {
    has_input_ended_ = true;
  } else if (phase_ == Phase::kBody && bytes_since_deadline_ >= kBodyProgressBytes) {
    enter(Phase::kBody);
  }
  advance();
}

void Connection::on_written(bool succeeded) {
  enter(succeeded && phase_ == Phase::kWriting ? after_writing_ : Phase::kClosed);
  advance();
}

void Connection::enter(Phase phase) {
  phase_ = phase;
  bytes_since_deadline_ = 0;
  const auto timeout = is_surplus_ ? kSurplusTimeout : service_.client_timeout;
  deadline_ = Clock::now() + timeout * (phase == Phase::kIdle ? kIdleTimeouts : 1);
  if (phase == Phase::kLingering) {
    socket_->end_writing();
  } else if (phase == Phase::kClosed) {
    socket_->close();
  }
}

void Connection::advance() {
  for (std::optional<Phase> before; before != phase_;) {
    before = phase_;
    try {
      step();
    } catch (const std::exception&) {
      refuse_request(std::current_exception());
    }
  }
  if (!has_input_ended_) {
    read();
  } else if (phase_ != Phase::kWorking && phase_ != Phase::kWriting) {
    enter(Phase::kClosed);
  }
}

void Connection::step() {
  switch (phase_) {
    case Phase::kIdle:
      unread_begin_ += std::min(unread().find_first_not_of("\r\n"), unread().size());
      if (!unread().empty()) {
        enter(Phase::kHead);
      }
      break;
    case Phase::kHead:
      read_head();
      break;
    case Phase::kBody:
      read_body();
      break;
    case Phase::kAnswered:
      respond();
      break;
    case Phase::kResponding:
      continue_response();
      break;
    case Phase::kLoaded:
      send(piece_, Phase::kResponding);
      break;
    case Phase::kHttp2:
      if (std::optional<std::string> refusal = http2_refusal(unread())) {
        grpc_refusal_ = *std::move(refusal);
        send(grpc_refusal_, Phase::kLingering);
      } else if (unread().size() == input_.size()) {
        enter(Phase::kClosed);
      }
      break;
    case Phase::kLingering:
      unread_begin_ = unread_end_;
      break;
    case Phase::kWorking:
    case Phase::kWriting:
    case Phase::kClosed:
      break;
  }
}

void Connection::read_head() {
  if (starts_http2(unread())) {
    send(http2_greeting(), Phase::kHttp2);
    return;
  }
  const std::size_t used = parser_.read_head(unread());
  if (used == 0) {
    return;
  }
  unread_begin_ += used;
  exchange_.emplace(service_, has_input_ended_);
  exchange_->admit(parser_.head(), socket_->is_encrypted(), is_surplus_);
  if (parser_.head().expects_continue && !parser_.is_done()) {
    send("HTTP/1.1 100 Continue\r\n\r\n", Phase::kBody);
  } else {
    enter(Phase::kBody);
  }
}

void Connection::read_body() {
  unread_begin_ += parser_.read_body(unread(), exchange_->body());
  exchange_->check_body();
  if (parser_.is_done()) {
    dispatch();
  } else if (exchange_->should_store_body()) {
    offload(service_.writers, [this] { exchange_->store_body(); }, Phase::kBody);
  }
}

void Connection::dispatch() {
  if (exchange_->try_without_blocking(reply_)) {
    phase_ = Phase::kWorking;
    self_ = shared_from_this();
  } else {
    offload(exchange_->workers(), [this] { exchange_->handle(); }, Phase::kAnswered);
  }
}

void Connection::respond() {
  const Head& head = parser_.head();
  keep_alive_ = parser_.is_done() && head.keep_alive && !is_surplus_ && !service_.is_draining;
  exchange_->count_in(thread_.traffic);
  send(exchange_->response().first_piece(keep_alive_, head.method != "HEAD"), Phase::kResponding);
}

void Connection::continue_response() {
  ResponseWriter& response = exchange_->response();
  if (response.is_done()) {
    exchange_.reset();
    const bool may_send_more = !parser_.is_done() || !unread().empty();
    enter(keep_alive_ ? Phase::kIdle : may_send_more ? Phase::kLingering : Phase::kClosed);
  } else if (response.reads_file()) {
    offload(
        service_.readers, [this, &response] { piece_ = response.next_piece(); }, Phase::kLoaded);
  } else {
    send(response.next_piece(), Phase::kResponding);
  }
}

void Connection::refuse_request(const std::exception_ptr& thrown) {
  if (phase_ != Phase::kHead && phase_ != Phase::kBody) {
    enter(Phase::kClosed);  // Part of a response may have been sent.
    return;
  }
  if (!exchange_) {
    exchange_.emplace(service_, has_input_ended_);
  }
  exchange_->answer_with_error(thrown);
  enter(Phase::kAnswered);
}

std::string_view Connection::unread() const noexcept {
  return {input_.data() + unread_begin_, unread_end_ - unread_begin_};
}

void Connection::read() {
  if (is_reading_ || phase_ == Phase::kClosed || unread().size() == input_.size()) {
    return;
  }
  std::memmove(input_.data(), unread().data(), unread().size());
  unread_end_ -= std::exchange(unread_begin_, 0);
  socket_->read(std::span(input_).subspan(unread_end_), shared_from_this());
  is_reading_ = true;
}

void Connection::send(std::string_view bytes, Phase next) {
  after_writing_ = next;
  enter(Phase::kWriting);
  socket_->write(bytes, shared_from_this());
}

void Connection::offload(Workers& workers, std::function<void()> job, Phase next) {
  workers.submit([this, job = std::move(job), next] {
    std::exception_ptr thrown;
    try {
      job();
    } catch (const std::exception&) {
      thrown = std::current_exception();
    }
    thread_.loop.post([this, thrown = std::move(thrown), next] {
      resume([&] { thrown ? std::rethrow_exception(thrown) : void(); }, next);
    });
  });
  phase_ = Phase::kWorking;
  self_ = shared_from_this();
}

void Connection::resume(const std::function<void()>& finish, Phase next) {
  const std::shared_ptr<Connection> self = std::move(self_);
  enter(next);
  try {
    finish();
  } catch (const std::exception&) {
    phase_ = next == Phase::kAnswered ? Phase::kBody : next;  // It has no answer after all.
    refuse_request(std::current_exception());
  }
  advance();
}

}  // namespace nearfield::server
