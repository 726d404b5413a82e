#include "worker/monitoring/watchdog.hpp"

#include <unistd.h>

#include "os/resources.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

// After these, readings are spaced so that they cost half a percent at most.
constexpr int prompt_readings = 13;
constexpr int rest_per_work = 200;

Bytes bytes(double count) { return Bytes(static_cast<uint64_t>(std::max(count, 0.0))); }

}  // namespace

void Watchdog::read(Clock::time_point now) {
  const Seconds kept_waiting(seconds_waiting_for_a_core());
  // Both of these leave out most of what busy neighbours add to a step.
  const double share_served = 1 - std::clamp((kept_waiting - kept_waiting_) / (now - read_at_), 0.0, 1.0);
  const Seconds step_time = std::min(quickest_, total_ * share_served / steps_);
  Trend::Reading reading{host_.run().step, Seconds(now.time_since_epoch()).count()};
  // The first steps are slow, and fill caches.
  if (readings_++ > 0) {
    reading.value = static_cast<double>(anonymous_memory_of_tree(::getpid()));
    process_.add(reading);
    if (job_.devices.front().is_gpu) {
      reading.value = static_cast<double>(model_.memory_usage().held);
      card_.add(reading);
    }
    pace_.add({reading.step, reading.seconds, step_time.count(), channel_.neighbours()});
  }

  const wire::JobDevice& device = job_.devices.front();
  warning_.clear();
  warn("leak", of_memory(card_, device.name, job_.capacity.device));
  warn("leak", device.is_gpu
                   ? of_memory(process_, "the host", job_.capacity.host)
                   : of_memory(process_, device.name, job_.capacity.device * static_cast<double>(job_.devices.size())));
  warn("slowdown", of_pace());

  steps_ = 0;
  total_ = {};
  quickest_ = Seconds::max();
  kept_waiting_ = kept_waiting;
  read_at_ = Clock::now();
  affordable_ = readings_ < prompt_readings ? now : now + (rest_per_work * (read_at_ - now));
  overdue_ = now + std::chrono::seconds(30);
}

double Watchdog::steps_left() const { return planned_steps_ - static_cast<double>(host_.run().step); }

std::string Watchdog::of_memory(const Trend& trend, const std::string& place, Bytes capacity) const {
  const auto climb = trend.climb();
  if (!climb) return "";
  const double held = &trend == &card_ ? climb->latest : static_cast<double>(private_memory_of_tree(::getpid()));
  const double room = std::max(static_cast<double>(capacity.count()) - held, 0.0);
  const bool ends_first = planned_steps_ > 0 && steps_left() * climb->per_step < room;
  return fmt("Memory climbs by {} a step, and would fill {} in {}{}.", human(bytes(climb->per_step)), place,
             human(Seconds(room / climb->per_second)), ends_first ? ", after the run's end" : "");
}

std::string Watchdog::of_pace() const {
  const auto climb = pace_.climb();
  if (!climb) return "";
  const std::string rate = fmt("Each step takes {:.2g}% longer than the last, and now {}",
                               100 * climb->per_step / climb->latest, human(Seconds(climb->latest)));
  if (planned_steps_ == 0)
    return fmt("{}; that doubles in {}.", rate, human(Seconds(1.5 * climb->latest * climb->latest / climb->per_step)));
  const double left = std::max(steps_left(), 0.0);
  return fmt("{}. The rest will take {}, and not {}.", rate,
             human(Seconds(left * (climb->latest + (climb->per_step * left / 2)))),
             human(Seconds(left * climb->latest)));
}

void Watchdog::warn(const char* kind, const std::string& message) {
  if (message.empty()) return;
  warning_ += (warning_.empty() ? "" : " ") + message;
  if (recorded_.insert(kind).second) host_.record_event(kind, message);
}

}  // namespace engine
