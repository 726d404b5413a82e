#include "fits.hpp"

#include <sstream>

#include "../program_services.hpp"

namespace command {
namespace {

// Each leaves a checkpoint, and some scripts call fit() for every batch.
constexpr int64_t most_fits_kept = 25;

}  // namespace

Fits::Fits(engine_sdk::Host host, Process& process, bool resumes_itself)
    : host_(host),
      process_(process),
      resumes_itself_(resumes_itself),
      resumed_fit_(resumes_itself ? 0 : host.run().fit),
      keeps_(!resumes_itself) {}

std::optional<uint32_t> Fits::open(const Message& message, bool has_state_to_load) {
  if (stage_ == Stage::opening || stage_ == Stage::training) give_up_state();
  if (stage_ == Stage::training) return end();
  is_explicit_ = message.rest == "1";
  const bool is_over = program_services(host_).fit_is_over(host_.get()) != 0;
  const std::string number = std::to_string(++opened_);
  if (is_replaying() || (opened_ == resumed_fit_ && is_over)) {
    stage_ = Stage::closed;
    process_.send("replay " + number + "\n");
    return std::nullopt;
  }
  stage_ = Stage::opening;
  continues_ = resumes_itself_ ? opened_ == 1 && host_.run().fit > 0 && !is_over : opened_ == resumed_fit_;
  if (opened_ > most_fits_kept && std::exchange(keeps_, false))
    host_.record_event("warning",
                       "It has made more than 25 fits, so from here on it keeps no weights, and cannot be paused.");
  if (opened_ != resumed_fit_) {
    after_loading();
  } else if (!has_state_to_load) {
    process_.send("reopen " + number + "\n");
  }
  return std::nullopt;
}

void Fits::after_loading() const { process_.send("train " + std::to_string(opened_) + (keeps_ ? " 1\n" : " 0\n")); }

uint32_t Fits::begin(const Message& message) {
  int64_t epochs = 0;
  int64_t steps_per_epoch = 0;
  std::istringstream(message.rest) >> offers_state_ >> epochs >> steps_per_epoch;
  keeps_ = keeps_ && offers_state_;
  stage_ = Stage::training;
  if (continues_) return ENGINE_IDLE;
  tell_engine(host_, &engine_program_services::plan_fit, epochs, steps_per_epoch);
  return ENGINE_FIT_BEGAN;
}

uint32_t Fits::end() {
  stage_ = Stage::closing;
  return ENGINE_FIT_ENDED;
}

void Fits::leave() {
  if (std::exchange(stage_, Stage::none) != Stage::none && !is_replaying())
    tell_engine(host_, &engine_program_services::leave_fits);
  resumed_fit_ = 0;
}

}  // namespace command
