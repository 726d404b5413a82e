#include "training/session.hpp"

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

void Trainer::check_own_data(Host host, const OwnData& data) {
  const bool fits = host.purpose() == ENGINE_PURPOSE_FIT;
  const bool predicts = host.purpose() == ENGINE_PURPOSE_PREDICT;
  const auto& needed = fits ? data.train : predicts ? data.to_predict : data.validation;
  const Value settings = host.experiment()["data"];
  if (!needed || needed->size() == 0)
    settings.reject(std::string("there are no rows to ") + (fits ? "train on." : predicts ? "predict." : "score."));
  if (data.validation && data.validation->size() == 0) settings.reject("there are no rows to validate on.");
  if (data.train) DataServices(host).count_rows("train", data.train->size());
  if (data.validation) DataServices(host).count_rows("validation", data.validation->size());
}

Trainer::Trainer(Host host, const std::vector<std::string>& optimizers, Factory make, const OwnData* own_data)
    : host_(host), session_(translated([&] { return std::make_unique<Session>(host, optimizers, make, own_data); })) {}

Trainer::~Trainer() = default;

Plan Trainer::plan() const {
  const auto& [train, validation] = session_->batches;
  return {train ? train->count() : 0, validation ? validation->count() : 0};
}

void Trainer::begin(uint32_t phase) { session_->means.at(phase).clear(); }

uint32_t Trainer::step(uint32_t phase) {
  const int64_t index = phase == ENGINE_PHASE_TRAIN ? host_.run().step : host_.run().validation_batch;
  translated([&] { session_->step(phase, index); });
  return ENGINE_STEPPED;
}

void Trainer::rehearse() {
  translated([&] { session_->rehearse(); });
}

void Trainer::predict(const std::string& output, int64_t first_row, int64_t rows, const Writer& writer) {
  std::vector<int64_t> wanted(static_cast<size_t>(rows));
  std::iota(wanted.begin(), wanted.end(), first_row);
  translated([&] { save_tensor(writer, output, session_->predict(output, wanted)); });
}

void Trainer::metrics(uint32_t phase, const MetricSink& sink) {
  translated([&] { session_->means.at(phase).report(session_->first().model(), sink); });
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
