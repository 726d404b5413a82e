#pragma once

#include <boost/asio/thread_pool.hpp>

#include "loop/loop.hpp"

namespace engine {

/// On the machine's clock, with a pool of threads.
class SystemLoop final : public Loop {
 public:
  Clock::time_point now() const override { return Clock::now(); }
  double unix_time() const override { return engine::unix_time(); }
  Timer call_after(Seconds delay, std::function<void()> call) override;

 private:
  void start_blocking(std::function<void()> work) override;

  asio::thread_pool pool_{4};
};

}  // namespace engine
