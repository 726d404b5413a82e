#include "loop/system_loop.hpp"

#include <boost/asio/post.hpp>

namespace engine {

Loop::Timer SystemLoop::call_after(Seconds delay, std::function<void()> call) {
  const auto pending =
      std::make_shared<std::pair<asio::steady_timer, std::function<void()>>>(context(), std::move(call));
  pending->first.expires_after(std::chrono::duration_cast<Clock::duration>(delay));
  pending->first.async_wait([wanted = std::weak_ptr(pending)](const boost::system::error_code& error) {
    if (const auto due = wanted.lock(); due && !error) due->second();
  });
  return pending;
}

void SystemLoop::start_blocking(std::function<void()> work) { asio::post(pool_, std::move(work)); }

}  // namespace engine
