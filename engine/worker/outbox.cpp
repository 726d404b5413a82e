#include "worker/outbox.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "os/files.hpp"
#include "protocol/journal.hpp"

namespace engine {

void Outbox::keep_journal(const fs::path& file) {
  journal_file_ = file;
  journal_ = Fd(::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600));
  has_whole_journal_ = static_cast<bool>(journal_);
}

bool Outbox::has_whole_journal() const { return has_whole_journal_ && ::access(journal_file_.c_str(), F_OK) == 0; }

void Outbox::send(wire::FromWorker message, bool is_a_question) {
  const std::scoped_lock lock(mutex_);
  int64_t* serial = wire::serial_of(message);
  if (serial != nullptr) *serial = ++last_serial_;
  const std::string frame = wire::to_frame(message);
  if (serial != nullptr) append(frame);
  if (std::holds_alternative<wire::Ended>(message)) append(progress_ + frame);
  if (std::holds_alternative<wire::Progress>(message)) progress_ = frame;
  if (std::holds_alternative<wire::NeedsTime>(message)) time_needed_ = frame;
  if (const auto* measured = std::get_if<wire::Measured>(&message)) measured_ = *measured;
  if (is_a_question) {
    // One with a serial is in the journal.
    last_question_ = serial != nullptr ? *serial : 0;
    question_ = serial != nullptr ? std::nullopt : std::optional(std::move(message));
    is_asking_ = true;
  }
  write(frame);
}

void Outbox::note(const wire::FromWorker& message) {
  const std::scoped_lock lock(mutex_);
  append(wire::to_frame(message));
}

void Outbox::write(std::string_view frames) {
  try {
    if (output_ >= 0) write_all(output_, frames, "the stream");
  } catch (const std::system_error&) {
    output_ = -1;
  }
}

void Outbox::append(std::string_view frames) {
  try {
    if (has_whole_journal_) write_all(journal_.get(), frames, "the journal");
  } catch (const std::system_error&) {
    has_whole_journal_ = false;
  }
}

void Outbox::disconnect() {
  const std::scoped_lock lock(mutex_);
  output_ = -1;
}

void Outbox::rejoin(std::optional<int> output, int64_t heard, const wire::Rejoined& greeting) {
  const std::scoped_lock lock(mutex_);
  output_ = output.value_or(output_);
  write(wire::to_frame(wire::FromWorker(greeting)) + time_needed_);
  wire::read_journal(journal_file_, heard, [this](wire::FromWorker&& message) { write(wire::to_frame(message)); });
  write(progress_);
  const auto question = is_asking_ ? question_ : std::nullopt;
  if (measured_ && !(question && std::holds_alternative<wire::Measured>(*question))) {
    measured_->is_repeated = true;
    write(wire::to_frame(wire::FromWorker(*measured_)));
  }
  if (question) write(wire::to_frame(*question));
}

void Outbox::forget_up_to(int64_t heard) {
  const std::scoped_lock lock(mutex_);
  if (!has_whole_journal_) return;
  std::string rest;
  wire::read_journal(journal_file_, heard, [&](wire::FromWorker&& message) { rest += wire::to_frame(message); });
  try {
    AtomicFile shorter(journal_file_, 0600);
    shorter.write(rest);
    Fd next(::fcntl(shorter.fd(), F_DUPFD_CLOEXEC, 0));
    shorter.commit();
    journal_ = std::move(next);
  } catch (const std::system_error&) {
    return;  // The longer one serves as well.
  }
}

}  // namespace engine
