#include <ATen/ops/zeros.h>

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

/// A weight as it is saved: one of the last layer has the target's scale folded in. On the CPU, where there is room.
at::Tensor folded(const TargetScaling& scaling, const at::Tensor& weight) {
  if (scaling.is_on() && weight.is_same(scaling.layer_weight))
    return weight.detach().cpu() * scaling.deviation.cpu().unsqueeze(1);
  if (scaling.is_on() && weight.is_same(scaling.layer_bias)) return weight.detach().cpu() * scaling.deviation.cpu();
  return weight;
}

void unfold(const TargetScaling& scaling) {
  if (!scaling.is_on()) return;
  scaling.layer_weight.detach().div_(scaling.deviation.unsqueeze(1));
  scaling.layer_bias.detach().div_(scaling.deviation);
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

void Trainer::end(const engine_stop& ending) {
  if (host_.purpose() == ENGINE_PURPOSE_FIT && ending.outcome == ENGINE_FINISH && host_.run().step > 0 &&
      !session_->has_updated())
    throw Error("step() never called minimize, so nothing was trained.");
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
  for (const Replica& replica : session_->replicas())
    translated([&] { replica.model().set_hyperparameter(key, value); });
}

void Trainer::save(uint32_t part, const Writer& writer) {
  translated([&] {
    session_->hold_average(true);
    const TargetScaling& scaling = session_->first().model().target_scaling;
    if (part == ENGINE_STATE_WEIGHTS) {
      for (const auto& [name, tensor] : session_->first().weights()) save_tensor(writer, name, folded(scaling, tensor));
      return;
    }

    for (const auto& [optimizer, average] : session_->averages) {
      for (const auto& [name, tensor] : average.others()) save_tensor(writer, "trained/" + name, tensor);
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
    session_->hold_average(true);
    if (part == ENGINE_STATE_WEIGHTS) {
      for (const Replica& replica : session_->replicas()) {
        for (const auto& [name, tensor] : replica.weights()) load_tensor(reader, name, tensor);
        unfold(replica.model().target_scaling);
      }
      for (const auto& [optimizer, average] : session_->averages) average.reset();
      return;
    }
    for (const auto& [optimizer, average] : session_->averages) {
      for (const auto& [name, tensor] : average.others()) load_tensor(reader, "trained/" + name, tensor);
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

engine_sdk::TargetScaling::TargetScaling(Host host, at::Tensor weight, at::Tensor bias) {
  const Value wanted = host.experiment()["data"]["scale_target"];
  const engine_array* array = host.data("train", "target");
  if (host.purpose() != ENGINE_PURPOSE_FIT || array == nullptr || (wanted.exists() && !wanted.boolean()) ||
      host.data_info("target")["class_names"].exists())
    return;
  const at::Tensor targets = detail::view_of(*array).reshape({array->shape[0], -1});
  if (weight.dim() != 2 || weight.size(0) != targets.size(1) || !bias.defined() || bias.numel() != targets.size(1))
    throw Error("target_scaling needs a last layer with a bias, and an output for each number of a target");
  // A part at a time, since the targets may be as large as images.
  const auto parts = targets.split(1 + (65536 / targets.size(1)));
  const auto mean_of = [&](const auto& term) {
    at::Tensor sum = at::zeros({targets.size(1)}, at::kDouble);
    for (const at::Tensor& part : parts) sum += term(part.to(at::kDouble)).sum(0);
    return sum / targets.size(0);
  };
  const at::Tensor centre = mean_of(std::identity());
  const at::Tensor spread = mean_of([&](const at::Tensor& part) { return (part - centre).square(); }).sqrt();

  deviation = spread.where(spread > 1e-18, 1).log2().round().exp2().to(at::kFloat);
  bias.detach().add_(centre / deviation);
  layer_weight = std::move(weight);
  layer_bias = std::move(bias);
}
