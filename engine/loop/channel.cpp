#include "loop/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace engine {

using Descriptor = asio::posix::stream_descriptor;

Task<bool> until_readable(Descriptor& descriptor) {
  if (!descriptor.is_open()) co_return false;
  const auto [error] = co_await descriptor.async_wait(Descriptor::wait_read, asio::as_tuple(asio::use_awaitable));
  co_return !error && descriptor.is_open();
}

Channel::Channel(Loop& loop, Fd socket) : state_(std::make_shared<State>(loop, std::move(socket))) {
  state_->socket.non_blocking(true);
}

Task<bool> Channel::receive(std::string& buffer) {
  const auto state = state_;
  while (co_await until_readable(state->socket)) {
    errno = 0;
    if (read_some(state->socket.native_handle(), buffer)) co_return true;
    if (errno != EAGAIN) break;
  }
  co_return false;
}

void Channel::drain(std::string& buffer) {
  while (state_->socket.is_open() && read_some(state_->socket.native_handle(), buffer)) {
  }
}

void Channel::send(std::string_view bytes) {
  const bool was_idle = backlog() == 0;
  state_->outbox += bytes;
  if (was_idle) flush(state_);
}

void Channel::flush(const std::shared_ptr<State>& state) {
  std::string& outbox = state->outbox;
  while (state->socket.is_open() && state->sent < outbox.size()) {
    const std::string_view rest = std::string_view(outbox).substr(state->sent);
    ssize_t count = ::send(state->socket.native_handle(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == ENOTSOCK) count = ::write(state->socket.native_handle(), rest.data(), rest.size());
    if (count >= 0) {
      state->sent += static_cast<size_t>(count);
    } else if (errno == EAGAIN) {
      if (state->sent > outbox.size() / 2) outbox.erase(0, std::exchange(state->sent, 0));
      state->socket.async_wait(Descriptor::wait_write, [state](const boost::system::error_code&) { flush(state); });
      return;
    } else if (errno != EINTR) {
      break;
    }
  }
  outbox.clear();
  state->sent = 0;
  state->emptied.notify();
}

Task<> Channel::until_sent() {
  const auto state = state_;
  while (!state->outbox.empty()) co_await state->emptied.wait();
}

bool Channel::is_gone() const {
  pollfd watched{state_->socket.native_handle(), 0, 0};
  return !state_->socket.is_open() || ::poll(&watched, 1, 0) > 0;
}

void Channel::close() {
  boost::system::error_code ignored;
  state_->socket.close(ignored);
}

}  // namespace engine
