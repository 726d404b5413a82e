#include "worker/abi/model.hpp"

#include "text/format.hpp"
#include "worker/abi/state_io.hpp"

namespace engine {

void put_metric(json::object& metrics, std::string_view name, double value) {
  constexpr size_t longest_name = 200;
  constexpr size_t most_metrics = 1000;
  if (json::value* known = metrics.if_contains(name)) {
    *known = value;
    return;
  }
  if (name.empty() || name.size() > longest_name || name == "epoch" || name == "step" || name == "seconds") {
    throw std::runtime_error(
        fmt("'{}' cannot be a metric's name: it needs 1 to {} bytes, and epoch, step and seconds are taken",
            name.substr(0, 50), longest_name));
  }
  if (valid_utf8(name) != name)
    throw std::runtime_error(fmt("the metric '{}' has a name that is not UTF-8", valid_utf8(name)));
  if (metrics.size() >= most_metrics)
    throw std::runtime_error(fmt("an epoch cannot have more than {} metrics", most_metrics));
  metrics[name] = value;
}

Model::Model(const wire::Job& job, Host& host, SupervisorChannel& channel)
    : host_(host),
      channel_(channel),
      library_(Library::load(job.plugin_files.at(text_of(member(member(job.experiment, "model"), "plugin"))))),
      name_(library_.plugin.name),
      devices_(static_cast<int32_t>(job.devices.size())) {}

bool Model::saves() const {
  if (library_.model.save == nullptr) return false;
  return library_.model.can_save == nullptr || (created_ && library_.model.can_save(self_) != 0);
}

void Model::check() {
  if (library_.model.check != nullptr) expect_ok(library_.model.check(host_.abi()));
}

engine_plan Model::create() {
  engine_plan plan{sizeof(engine_plan), 0, 0};
  expect_ok(library_.model.create(host_.abi(), &plan, &self_));
  created_ = true;
  if (plan.steps_per_epoch < 0 || plan.validation_steps < -1)
    throw std::runtime_error(name_ + " planned a negative number of steps");
  return plan;
}

void Model::begin(uint32_t phase) {
  if (library_.model.begin != nullptr) expect_ok(library_.model.begin(self_, phase));
}

uint32_t Model::step(uint32_t phase) {
  uint32_t answer = ENGINE_STEPPED;
  expect_ok(library_.model.step(self_, phase, &answer));
  if (answer > (phase == ENGINE_PHASE_TRAIN ? (host_.runs_a_program() ? ENGINE_FIT_ENDED : ENGINE_REPORTED_IN_STEP)
                                            : ENGINE_IDLE))
    throw std::runtime_error(fmt("{} answered a step with {}, which means nothing", name_, answer));
  return answer;
}

void Model::read_metrics(uint32_t phase, json::object& into) {
  if (library_.model.metrics == nullptr) return;
  struct Collector {
    Host& host;
    json::object& into;
    bool validating;
    engine_status status = ENGINE_OK;
  } collector{host_, into, phase == ENGINE_PHASE_VALIDATE};
  const engine_metric_sink sink{sizeof(engine_metric_sink), &collector,
                                [](void* context, const char* name, double value) {
                                  auto& self = *static_cast<Collector*>(context);
                                  const engine_status status = self.host.serve([&] {
                                    const std::string_view plain = name != nullptr ? name : "";
                                    put_metric(self.into, (self.validating ? "val_" : "") + std::string(plain), value);
                                    return ENGINE_OK;
                                  });
                                  if (status != ENGINE_OK) self.status = status;
                                }};
  expect_ok(library_.model.metrics(self_, phase, &sink));
  expect_ok(collector.status);
}

void Model::rehearse() {
  if (library_.model.rehearse != nullptr) expect_ok(library_.model.rehearse(self_));
}

bool Model::set_hyperparameter(const std::string& key, double value) {
  if (library_.model.set_hyperparameter == nullptr || !created_) return false;
  expect_ok(library_.model.set_hyperparameter(self_, key.c_str(), value));
  return true;
}

void Model::end(const engine_stop& ending) {
  if (library_.model.end != nullptr && created_) expect_ok(library_.model.end(self_, &ending));
}

void Model::save(uint32_t part, SafetensorsWriter& file, const std::string& prefix) {
  StateWriter writer(host_, channel_, file, prefix);
  expect_ok(writer.status(library_.model.save(self_, part, writer.abi())));
}

void Model::load(uint32_t part, SafetensorsReader& file, const std::string& prefix) {
  expect_ok(library_.model.load(self_, part, StateReader(file, prefix).abi()));
}

void Model::load_weights(const engine_reader& reader) {
  expect_ok(library_.model.load(self_, ENGINE_STATE_WEIGHTS, &reader));
}

void Model::visit_weights(ArrayVisitor& visitor) {
  expect_ok(visitor.status(library_.model.save(self_, ENGINE_STATE_WEIGHTS, visitor.abi())));
}

std::vector<std::string> Model::outputs() const {
  std::vector<std::string> names;
  if (library_.prediction.output_name == nullptr) return names;
  while (const char* name = library_.prediction.output_name(host_.abi(), names.size())) {
    if (names.size() == 1000) throw std::runtime_error(name_ + " names more than 1000 outputs");
    names.emplace_back(name);
  }
  return names;
}

void Model::predict(const std::string& output, int64_t first_row, int64_t rows, ArrayVisitor& visitor) {
  expect_ok(visitor.status(library_.prediction.predict(self_, output.c_str(), first_row, rows, visitor.abi())));
}

int64_t Model::given_rows() {
  const int64_t rows = library_.own_data.rows(self_);
  if (rows <= 0) throw PluginFailure(ENGINE_INVALID, "there are no rows.", "data");
  return rows;
}

CsvLayout Model::csv_layout(const std::string& output) {
  const engine_own_data_extension& own = library_.own_data;
  if (own.header == nullptr || own.lines == nullptr) return plain_layout(output);
  const auto gather = [this](std::string& text, const auto& call) {
    const engine_line_sink sink{sizeof(engine_line_sink), &text, [](void* context, const char* const* cells) {
                                  add_csv_line(cells, *static_cast<std::string*>(context));
                                }};
    expect_ok(call(&sink));
  };
  return {[=, this](size_t width, std::string& text) {
            gather(text, [&](const auto* sink) { return own.header(self_, output.c_str(), width, sink); });
          },
          [=, this](int64_t row, std::span<const float> values, std::string& text) {
            gather(text, [&](const auto* sink) {
              return own.lines(self_, output.c_str(), row, values.data(), values.size(), sink);
            });
          }};
}

engine_memory_usage Model::memory_usage() {
  engine_memory_usage most{sizeof(engine_memory_usage), 0, 0};
  for (int32_t device = 0; counts_memory() && created_ && device < devices_; ++device) {
    engine_memory_usage usage{sizeof(engine_memory_usage), 0, 0};
    library_.memory.usage(self_, device, &usage);
    most.held = std::max(most.held, usage.held);
    most.peak = std::max({most.peak, usage.peak, usage.held});
  }
  return most;
}

uint64_t Model::mean_memory_held() {
  uint64_t sum = 0;
  for (int32_t device = 0; counts_memory() && created_ && device < devices_; ++device) {
    engine_memory_usage usage{sizeof(engine_memory_usage), 0, 0};
    library_.memory.usage(self_, device, &usage);
    sum += usage.held;
  }
  return sum / static_cast<uint64_t>(devices_);
}

void Model::set_memory_limit(Bytes limit) {
  for (int32_t device = 0; counts_memory() && created_ && device < devices_; ++device)
    library_.memory.set_limit(self_, device, limit.count());
}

}  // namespace engine
