#include "card_link.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <sstream>

namespace command {

CardLink::CardLink(engine_sdk::Host host) : host_(host), answer_(::memfd_create("engine-card", MFD_CLOEXEC)) {
  if (answer_ < 0) throw_errno("cannot make a file in memory");
}

CardLink::~CardLink() { ::close(answer_); }

std::string CardLink::address() const { return from_program_.path() + ":" + path_of_descriptor(answer_); }

void CardLink::exchange() {
  unread_ += from_program_.read_ready();
  const bool has_news = !unread_.empty();
  while (const auto line = take_line(unread_)) hear(*line);
  if (has_news) add_up_allocators();
  tell_engine(host_, &engine_program_services::share_card, &card_);
  // What has been granted stands, since a context cannot be taken back.
  const bool may_use = answered_[0] != 0 || (card_.has_asked != 0 && card_.may_use != 0);
  const std::array<uint64_t, 2> answer{may_use ? 1U : 0U, card_.cap};
  if (answer != answered_ && ::pwrite(answer_, answer.data(), sizeof answer, 0) > 0) answered_ = answer;
}

void CardLink::hear(const std::string& line) {
  std::istringstream words(line);
  std::string verb;
  pid_t pid = 0;
  Allocator allocator;
  words >> verb;
  if (verb == "asks_first") card_.asks_first = 1;
  if (verb == "asks") card_.has_asked = 1;
  if (verb == "holds" && words >> pid >> allocator.held >> allocator.peak >> allocator.cap)
    allocators_[pid] = allocator;
}

/// Ranks have a card each. On one card, its processes add up.
void CardLink::add_up_allocators() {
  std::erase_if(allocators_, [](const auto& entry) { return ::kill(entry.first, 0) != 0; });
  const auto combined = [share = host_.device_count() == 1](uint64_t so_far, uint64_t more) {
    return share ? so_far + more : std::max(so_far, more);
  };
  Allocator all;
  bool all_are_capped = true;
  for (const auto& [pid, one] : allocators_) {
    all = {combined(all.held, one.held), combined(all.peak, one.peak), std::max(all.cap, one.cap)};
    all_are_capped = all_are_capped && one.cap > 0;
  }
  card_.held = all.held;
  card_.peak = all.peak;
  card_.cap_in_force = all_are_capped ? all.cap : 0;
}

}  // namespace command
