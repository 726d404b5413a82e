#include "launch/adopted_worker.hpp"

#include <csignal>

#include "loop/channel.hpp"
#include "os/process.hpp"
#include "os/socket.hpp"
#include "protocol/journal.hpp"

namespace engine {
namespace {

constexpr Seconds shortest_look{0.005};
constexpr Seconds longest_look{0.5};

class AdoptedWorker final : public Worker, public std::enable_shared_from_this<AdoptedWorker> {
 public:
  AdoptedWorker(Loop& loop, OrphanedWorker orphan, WorkerEvents events)
      : loop_(loop),
        orphan_(std::move(orphan)),
        events_(std::move(events)),
        held_back_(wire::to_frame(wire::ToWorker(wire::Rejoin{orphan_.heard}))),
        next_look_(loop) {}

  void open() override { look_again(shortest_look); }

  void send(const wire::ToWorker& message) override {
    held_back_ += wire::to_frame(message);
    if (stream_) stream_->send(std::exchange(held_back_, {}));
  }

  void kill() override {
    if (!is_alive(orphan_.process)) return;
    // Its plugin host, which would clear up after it, may be gone.
    std::vector<pid_t> family = descendants_of(orphan_.process.pid);
    family.insert(family.begin(), orphan_.process.pid);
    for (const pid_t pid : family) ::kill(pid, SIGKILL);
  }

 private:
  void look_again(Seconds delay) {
    if (events_.exited) next_look_.set(delay, [self = shared_from_this(), delay] { self->look(delay); });
  }

  void look(Seconds last_delay) {
    if (!is_alive(orphan_.process)) {
      finish();
      return;
    }
    look_again(std::min(last_delay * 1.5, longest_look));
    // It listens once it has noticed that its supervisor is gone.
    if (stream_ || !fs::exists(orphan_.socket)) return;
    Fd socket = connect_to(orphan_.socket);
    if (!socket) return;
    stream_ = std::make_unique<Channel>(loop_, std::move(socket));
    stream_->send(std::exchange(held_back_, {}));
    loop_.spawn(listen(shared_from_this()));
  }

  static Task<> listen(std::shared_ptr<AdoptedWorker> self) {
    std::string inbox;
    while (co_await self->stream_->receive(inbox)) {
      for (wire::FromWorker message; wire::take_frame(inbox, message);)
        self->events_.message(std::exchange(message, {}));
    }
    self->look_again(shortest_look);
  }

  void finish() {
    if (stream_) stream_->close();
    const WorkerEvents events = std::exchange(events_, {});
    const bool has_begun = wire::read_journal(orphan_.journal, orphan_.heard, events.message);
    events.exited(
        {.problem = "died, and no supervisor was its parent to see how", .is_unseen = true, .never_began = !has_begun});
  }

  Loop& loop_;
  OrphanedWorker orphan_;
  WorkerEvents events_;
  std::string held_back_;
  std::unique_ptr<Channel> stream_;
  Alarm next_look_;
};

}  // namespace

std::shared_ptr<Worker> adopt_worker(Loop& loop, OrphanedWorker orphan, WorkerEvents events) {
  const auto worker = std::make_shared<AdoptedWorker>(loop, std::move(orphan), std::move(events));
  worker->open();
  return worker;
}

bool is_alive(const ProcessRecord& process) {
  return !process.birth.empty() && process_birth(process.pid) == process.birth;
}

}  // namespace engine
