#pragma once

#include <atomic>
#include <mutex>

#include "os/fd.hpp"
#include "protocol/worker_messages.hpp"

namespace engine {

/// What a worker says to its supervisor, and all that it would have to say again to the next one. Any thread.
class Outbox {
 public:
  explicit Outbox(int output) : output_(output) {}

  void keep_journal(const fs::path& file);
  /// False if there is none, it has been deleted, or the disk has refused a part of it.
  bool has_whole_journal() const;

  /// A closed stream is not an error. If it `is_a_question`, it is asked again until it is answered.
  void send(wire::FromWorker message, bool is_a_question = false);
  /// For a later supervisor alone.
  void note(const wire::FromWorker& message);
  int64_t last_question() const { return last_question_; }
  bool is_asking() const { return is_asking_; }
  void mark_answered() { is_asking_ = false; }

  void disconnect();
  /// With `output`, that is the stream from now on.
  void rejoin(std::optional<int> output, int64_t heard, const wire::Rejoined& greeting);
  void forget_up_to(int64_t heard);

 private:
  void write(std::string_view frames);
  void append(std::string_view frames);

  std::mutex mutex_;
  int output_;
  fs::path journal_file_;
  Fd journal_;
  int64_t last_serial_ = 0;
  // The latest of each kind stands for those before it.
  std::string progress_;
  std::string time_needed_;
  std::optional<wire::Measured> measured_;
  std::optional<wire::FromWorker> question_;
  std::atomic<int64_t> last_question_ = 0;  ///< the serial of the last that had one
  std::atomic<bool> is_asking_ = false;
  std::atomic<bool> has_whole_journal_ = false;
};

}  // namespace engine
