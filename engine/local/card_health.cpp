#include "local/card_health.hpp"

#include <algorithm>
#include <array>

namespace engine {

bool CardHealth::blames_card(std::string_view message) {
  constexpr std::array phrases{"busy or unavailable",
                               "no CUDA-capable device",
                               "No CUDA GPUs are available",
                               "uncorrectable ECC",
                               "CUDA unknown error",
                               "CUDA error: unknown error",
                               "CUDA_ERROR_DEVICE_UNAVAILABLE",
                               "CUDA_ERROR_ECC_UNCORRECTABLE",
                               "CUDA_ERROR_NO_DEVICE",
                               "CUDA_ERROR_UNKNOWN",
                               "GPU is lost",
                               "does not see its GPU"};
  return std::ranges::any_of(phrases, [&](const char* phrase) { return message.find(phrase) != std::string::npos; });
}

bool CardHealth::has_only_failed_on(const std::string& card, const std::string& kin) const {
  return started_on_.contains(kin) && !started_on_.at(kin).contains(card);
}

void CardHealth::note_start(const std::string& card, const std::string& kin) {
  forgive(card);
  started_on_[kin].insert(card);
}

void CardHealth::strike(const std::string& card, Clock::time_point now) {
  Standing& standing = cards_[card];
  if (++standing.strikes >= strikes_allowed)
    standing.until = now + std::chrono::duration_cast<Clock::duration>(time_out);
}

void CardHealth::take_back_strike(const std::string& card) {
  Standing& standing = cards_[card];
  standing.strikes = std::max(standing.strikes - 1, 0);
  if (standing.strikes < strikes_allowed) standing.until.reset();
}

void CardHealth::advance(Clock::time_point now) {
  for (auto& [card, standing] : cards_) {
    if (standing.until && now >= *standing.until) standing.until.reset();
  }
}

}  // namespace engine
