#include "worker/monitoring/memory_account.hpp"

#include <unistd.h>

#include "os/resources.hpp"

namespace engine {
namespace {

Bytes process_memory() { return Bytes(private_memory_of_tree(::getpid())); }

}  // namespace

MemoryAccount::MemoryAccount(const wire::Job& job, SupervisorChannel& channel, const Host& host, Model& model)
    : channel_(channel),
      host_(host),
      model_(model),
      on_gpu_(job.devices.at(0).is_gpu),
      is_choosing_(job.is_choosing),
      share_(on_gpu_ ? 1 : 1 / static_cast<double>(job.devices.size())) {
  // Reading it takes as long as a short trial, and a run whose footprint is known can wait until it is measured.
  if (!on_gpu_ && model.counts_memory() && !job.was_measured) overhead_ = process_memory() * share_;
}

uint64_t MemoryAccount::reserve(uint64_t bytes) {
  if (Bytes(bytes) > allowance()) channel_.ask(wire::Grow{Bytes(bytes) + overhead_});
  refused_ = Bytes(bytes) > allowance() ? Bytes(bytes) : Bytes();
  return allowance().count();
}

void MemoryAccount::apply_limit() { model_.set_memory_limit(allowance()); }

void MemoryAccount::share_card(engine_program_card& card) {
  of_program_.held = card.held;
  of_program_.peak = std::max({of_program_.peak, card.peak, card.held});
  const wire::CardUse use{card.asks_first != 0, card.has_asked != 0, Bytes(card.cap_in_force)};
  if (use != told_ || Clock::now() - told_at_ > Seconds(1)) {
    channel_.send(told_ = use);
    told_at_ = Clock::now();
  }
  const wire::CardTerms terms = channel_.card_terms();
  card.may_use = terms.is_lent ? 0 : 1;
  card.cap = terms.cap.count();
}

void MemoryAccount::measure() {
  // A program's state only passes through this process, in mapped files.
  if (host_.runs_a_program()) forget_memory_peak();
  const engine_memory_usage usage = this->usage();
  const Bytes process = process_memory() * share_;
  const Bytes process_peak = process + (Bytes(memory_below_peak()) * share_);
  if (on_gpu_) {
    channel_.ask(wire::Measured{plausible(usage.held), plausible(usage.peak), process_peak});
    return;
  }
  if (model_.counts_memory()) overhead_ = std::max(overhead_.load(), process - Bytes(model_.mean_memory_held()));
  const Bytes peak = std::max(plausible(usage.peak) + overhead_, process_peak);
  const wire::Measured measured{process, peak, peak};
  if (is_choosing_) {
    channel_.ask(measured);
  } else {
    channel_.send(measured);
  }
}

void MemoryAccount::fill_in(wire::Progress& progress) {
  const engine_memory_usage usage = this->usage();
  progress.held = plausible(usage.held) + overhead_;
  progress.peak = plausible(usage.peak) + overhead_;
}

void MemoryAccount::fill_in(wire::Shortage& shortage) const {
  if (!on_gpu_) shortage.on_host = false;
  if (shortage.on_host) return;
  shortage.needed = std::max(shortage.needed, refused_.load());
  if (!shortage.needed.is_zero()) shortage.needed += overhead_;
}

}  // namespace engine
