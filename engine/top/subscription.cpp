#include "top/subscription.hpp"

#include <thread>

namespace engine::top {
namespace {

constexpr int64_t no_request = 0;
constexpr double rest_per_work = 4;

}  // namespace

Subscription::Subscription(OnResult on_event) : on_event_(std::move(on_event)), client_(std::in_place) { subscribe(); }

void Subscription::subscribe() {
  if (!client_) return;
  client_->call("subscribe");
  client_->on_event = on_event_;
}

void Subscription::lose(const std::string& why) {
  client_.reset();
  for (const auto& [request, handlers] : std::exchange(asked_, {})) handlers.second(why);
}

void Subscription::ask(const std::string& operation, json::object body, OnResult on_result, OnRefusal on_refusal) {
  try {
    if (!client_) throw std::runtime_error("there is no supervisor.");
    const int64_t request = client_->send(operation, std::move(body));
    asked_[request] = {std::move(on_result), on_refusal};
  } catch (const std::exception& error) {
    lose(error.what());
    on_refusal(error.what());
  }
}

void Subscription::listen(Seconds period) {
  try {
    if (!client_ && Clock::now() >= next_try_) {
      next_try_ = Clock::now() + std::chrono::milliseconds(500);
      client_ = client::Client::if_running();
      subscribe();
    }
    if (client_) client_->result(no_request, period);
  } catch (const std::exception& error) {
    lose(error.what());
  }
  if (!client_) {
    std::this_thread::sleep_for(period);
    return;
  }
  std::vector<std::function<void()>> deliveries;
  std::erase_if(asked_, [&, &client = *client_](const auto& entry) {
    const auto& [on_result, on_refusal] = entry.second;
    try {
      const auto result = client.result(entry.first, Seconds(0));
      if (result) deliveries.emplace_back([on_result, value = *result] { on_result(value); });
      return result.has_value();
    } catch (const std::exception& error) {
      deliveries.emplace_back([on_refusal, why = std::string(error.what())] { on_refusal(why); });
      return true;
    }
  });
  for (const auto& deliver : deliveries) deliver();
}

void RefreshTimer::hurry() { is_stale_ = is_hurried_ = true; }

bool RefreshTimer::begin() {
  if (!is_stale_ || is_asked_ || (!is_hurried_ && Clock::now() - since_ < rest_)) return false;
  is_stale_ = is_hurried_ = false;
  is_asked_ = true;
  since_ = Clock::now();
  return true;
}

void RefreshTimer::answered() {
  is_asked_ = false;
  rest_ = std::max<Seconds>(least_rest_, rest_per_work * (Clock::now() - since_));
}

}  // namespace engine::top
