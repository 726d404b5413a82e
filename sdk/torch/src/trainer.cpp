#include "session.hpp"

namespace engine_sdk::detail {
namespace {

template <class Body>
auto translated(const Body& body) {
  try {
    return body();
  } catch (...) {
    rethrow_for_engine();
  }
}

}  // namespace

Trainer::Trainer(Host host, const std::vector<std::string>& optimizers, Factory make)
    : host_(host), session_(translated([&] { return std::make_unique<Session>(host, optimizers, make); })) {}

Trainer::~Trainer() = default;

Plan Trainer::plan() const {
  const auto& [train, validation] = session_->batches;
  return {train ? train->count() : 0, validation ? validation->count() : 0};
}

void Trainer::begin(uint32_t phase) { session_->means.at(phase).clear(); }

uint32_t Trainer::step(uint32_t phase) {
  const int64_t index = phase == ENGINE_PHASE_TRAIN ? host_.run().step : host_.run().validation_batch;
  translated([&] { session_->run_batch(phase, index, &session_->means.at(phase)); });
  return ENGINE_STEPPED;
}

void Trainer::rehearse() {
  if (session_->batches[ENGINE_PHASE_VALIDATE])
    translated([&] { session_->run_batch(ENGINE_PHASE_VALIDATE, 0, nullptr); });
}

void Trainer::predict(const std::string& output, int64_t first_row, int64_t rows, const Writer& writer) {
  translated([&] { save_tensor(writer, output, session_->predict(output, first_row, rows)); });
}

void Trainer::metrics(uint32_t phase, const MetricSink& sink) {
  translated([&] { session_->means.at(phase).report(sink); });
}

void Trainer::set_hyperparameter(const std::string& key, double value) {
  for (auto& [name, optimizer] : session_->optimizers) {
    const std::string table = name.empty() ? "optimizer." : "optimizers." + name + ".";
    if (!key.starts_with(table)) continue;
    (key.ends_with(".learning_rate") ? optimizer.rule.learning_rate : optimizer.rule.weight_decay) = value;
    return;
  }
  throw Error(key + " cannot change during a run");
}

void Trainer::save(uint32_t part, const Writer& writer) {
  translated([&] {
    if (part == ENGINE_STATE_WEIGHTS) {
      for (const auto& [name, tensor] : session_->first().weights()) save_tensor(writer, name, tensor);
      return;
    }
    for (const auto& [name, optimizer] : session_->optimizers) {
      const std::string prefix = "optimizer:" + name + "/";
      for (const auto& [slot, tensor] : optimizer.state()) save_tensor(writer, prefix + slot, tensor);
      writer.value(prefix + "steps", optimizer.steps);
    }
    session_->means[ENGINE_PHASE_TRAIN].save(writer);
  });
}

void Trainer::load(uint32_t part, const Reader& reader) {
  translated([&] {
    if (part == ENGINE_STATE_WEIGHTS) {
      for (const Replica& replica : session_->replicas()) {
        for (const auto& [name, tensor] : replica.weights()) load_tensor(reader, name, tensor);
      }
      return;
    }
    for (auto& [name, optimizer] : session_->optimizers) {
      const std::string prefix = "optimizer:" + name + "/";
      for (const auto& [slot, tensor] : optimizer.state()) load_tensor(reader, prefix + slot, tensor);
      reader.value(prefix + "steps", optimizer.steps);
    }
    session_->means[ENGINE_PHASE_TRAIN].load(reader);
  });
}

MemoryUsage Trainer::memory_usage(int32_t device) const { return session_->memory->usage(static_cast<size_t>(device)); }
void Trainer::set_memory_limit(int32_t device, uint64_t bytes) {
  session_->memory->set_limit(static_cast<size_t>(device), bytes);
}

}  // namespace engine_sdk::detail
