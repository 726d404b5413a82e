#include "launch/local_worker.hpp"

#include "text/format.hpp"

namespace engine {

LocalWorker::LocalWorker(Loop& loop, Fd stream, const wire::ToWorker& job, WorkerEvents events)
    : loop_(loop), stream_(loop, std::move(stream)), events_(std::move(events)), held_back_(wire::to_frame(job)) {}

void LocalWorker::open() {
  is_open_ = true;
  flush();
}

void LocalWorker::send(const wire::ToWorker& message) {
  held_back_ += wire::to_frame(message);
  flush();
}

void LocalWorker::flush() {
  if (is_open_ && pid_ != 0) stream_.send(std::exchange(held_back_, {}));
}

void LocalWorker::kill() {
  loop_.post([self = shared_from_this()] {
    if (const auto action = self->killer) action();
  });
}

void LocalWorker::on_forked(int pid) {
  pid_ = pid;
  flush();
  loop_.spawn(listen(shared_from_this()));
  if (events_.started) events_.started(pid);
}

Task<> LocalWorker::listen(std::shared_ptr<LocalWorker> self) {
  while (co_await self->stream_.receive(self->inbox_)) self->deliver_messages();
}

void LocalWorker::deliver_messages() {
  for (wire::FromWorker message; !exited_ && garbled_.empty();) {
    try {
      if (!wire::take_frame(inbox_, message)) return;
    } catch (const std::exception& error) {
      garbled_ = fmt("wrote nonsense to its stream ({})", error.what());
      kill();
      return;
    }
    events_.message(std::exchange(message, {}));
  }
}

void LocalWorker::on_exited(const Exit& exit) {
  if (exited_) return;
  stream_.drain(inbox_);
  deliver_messages();
  exited_ = true;
  stream_.close();
  killer = nullptr;
  std::exchange(events_, {}).exited(garbled_.empty() ? exit : Exit{std::nullopt, garbled_});
}

}  // namespace engine
