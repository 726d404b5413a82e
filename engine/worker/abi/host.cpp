#include "worker/abi/host.hpp"

#include <pthread.h>
#include <unistd.h>

#include "os/files.hpp"
#include "os/process.hpp"
#include "plugin/library.hpp"
#include "run/error.hpp"
#include "text/format.hpp"
#include "text/sha256.hpp"
#include "worker/abi/own_data.hpp"
#include "worker/abi/profile.hpp"
#include "worker/abi/program.hpp"
#include "worker/abi/values.hpp"
#include "worker/run_log.hpp"

namespace engine {
namespace {

Host& owner(const engine_host* host) { return *static_cast<Host*>(host->context); }
std::string text(const char* pointer) { return pointer != nullptr ? pointer : ""; }

/// Of the exception being handled.
bool is_system_error() {
  try {
    throw;
  } catch (const std::system_error&) {
    return true;
  } catch (...) {
    return false;
  }
}

double& place_for(double* value) {
  if (value == nullptr) throw std::runtime_error("it asked for a value, and gave a null pointer to put it in");
  return *value;
}

}  // namespace

Host::Host(const wire::Job& job, SupervisorChannel& channel)
    : channel_(channel),
      experiment_(job.experiment),
      name_(text_of(member(experiment_, "name"))),

      is_probe_(job.is_probe) {
  python_client = job.code ? job.code->client : "";
  if (python_client.empty()) python_client = program_directory().parent_path() / "lib" / "engine" / "python";
  ::pthread_atfork(nullptr, nullptr, [] { is_a_fork = true; });
  for (const auto& device : job.devices) {
    devices_.push_back({sizeof(engine_device), device.name.c_str(), device.is_gpu ? "cuda" : "cpu",
                        device.is_gpu ? static_cast<int32_t>(devices_.size()) : 0});
  }
  for (const auto& device : devices_) device_list_.push_back(&device);
  device_list_.push_back(nullptr);

  run_.struct_size = sizeof run_;
  run_.id = number(job.run);
  run_.name = name_.c_str();
  run_.dir = job.run_dir.c_str();
  run_.experiment = to_abi(&experiment_);
  run_.devices = device_list_.data();
  run_.seed = member(experiment_, "seed").to_number<uint64_t>();
  run_.threads = member(member(experiment_, "resources"), "threads").to_number<int32_t>();
  run_.attempt = job.attempt;
  if (job.inference) run_.purpose = job.inference->predicts() ? ENGINE_PURPOSE_PREDICT : ENGINE_PURPOSE_EVALUATE;
  run_.epochs = member(member(experiment_, "fit"), "epochs").to_number<int64_t>();

  abi_.struct_size = sizeof abi_;
  abi_.context = this;
  abi_.run = &run_;
  provide_value_accessors(abi_);
  provide_services();
  provide_training_services();
  provide_extensions();
}

Dataset& Host::add_data(const fs::path& pins) {
  data_ = std::make_unique<Dataset>(experiment_, pins, [this](const std::string& note) { record_event("data", note); });
  return *data_;
}

void Host::depend_on_file(const std::string& path) {
  file_hashes_[path.substr(path.starts_with(mirror_root) ? mirror_root.size() : 0)] = sha256(MappedFile(path).bytes());
}

json::object Host::inputs() const {
  json::object inputs = data_ ? data_->shapes() : own_shapes_;
  json::object files = file_hashes_;
  if (data_) files.insert(data_->hashes().begin(), data_->hashes().end());
  if (!files.empty()) inputs["files"] = files;
  return inputs;
}

void Host::record_event(const std::string& kind, const std::string& message) {
  log(fmt("{}: {}", kind, message));
  channel_.send(wire::Happened{kind.substr(0, longest_word), message.substr(0, longest_message), run_.step});
}

void Host::log(const std::string& line) { run_log::write_line(line); }

void Host::exit_fork() {
  log("A process that a plugin had forked returned from its hook, and was ended. It must call _exit.");
  ::_exit(1);
}

void Host::throw_failure(engine_status status, const std::string& plugin, const std::string& scope) {
  std::string message = std::exchange(error_, {});
  if (message.empty()) message = fmt("it returned error {}, and did not say why", status);
  const std::string key = std::exchange(error_key_, {});
  const bool speaks_for_itself = std::exchange(is_the_disks_error_, false) || status == ENGINE_INVALID;
  PluginFailure failure(status, speaks_for_itself ? message : fmt("{}: {}", plugin, message),
                        scope + (scope.empty() || key.empty() ? "" : ".") + key);
  failure.shortage = std::exchange(shortage_, {});
  throw PluginFailure(failure);
}

engine_status Host::keep_current_exception() noexcept {
  const wire::Ended ended = ending_for_exception();
  error_ = ended.message;
  is_the_disks_error_ = is_system_error();
  if (!ended.shortage) return ENGINE_ERROR;
  shortage_ = *ended.shortage;
  return ENGINE_OUT_OF_MEMORY;
}

void Host::provide_services() {
  abi_.set_error = [](const engine_host* host, const char* message, const char* key_path) {
    owner(host).error_ = text(message).substr(0, longest_message);
    owner(host).is_the_disks_error_ = false;
    owner(host).error_key_ = text(key_path);
  };
  abi_.set_shortage = [](const engine_host* host, int32_t device, uint64_t bytes) {
    owner(host).shortage_ = {device == ENGINE_HOST_MEMORY, plausible(bytes)};
  };
  abi_.record_event = [](const engine_host* host, const char* kind, const char* message) {
    owner(host).record_event(text(kind), text(message));
  };
  abi_.depend_on_file = [](const engine_host* host, const char* path) {
    return owner(host).serve([&] {
      owner(host).depend_on_file(text(path));
      return ENGINE_OK;
    });
  };
  abi_.data_array = [](const engine_host* host, const char* split, const char* name) {
    return owner(host).data_ ? owner(host).data_->array(text(split), text(name)) : nullptr;
  };
  abi_.data_info = [](const engine_host* host, const char* name) {
    return to_abi(owner(host).data_ ? owner(host).data_->info(text(name)) : nullptr);
  };
}

void Host::provide_extensions() {
  abi_.extension = [](const engine_host* host, const char* name, uint32_t revision) -> const void* {
    if (revision == 1 && text(name) == ENGINE_EXTENSION_PROGRAM) {
      owner(host).runs_a_program_ = true;
      return program_extension();
    }
    if (revision == 1 && text(name) == ENGINE_EXTENSION_PROFILE && owner(host).is_probe_) return profile_extension();
    return offer_own_data(host, name, revision);
  };
}

void Host::provide_training_services() {
  static constexpr auto with = [](const engine_host* host, const auto& body) -> engine_status {
    TrainingServices* services = owner(host).services_;
    return services == nullptr ? ENGINE_UNSUPPORTED : owner(host).serve([&] { return body(*services); });
  };
  abi_.get_metric = [](const engine_host* host, const char* name, double* value) {
    return with(host, [&](TrainingServices& services) {
      const json::value* found = services.metrics().if_contains(text(name));
      if (found != nullptr) place_for(value) = number_of(*found);
      return found != nullptr ? ENGINE_OK : ENGINE_NOT_FOUND;
    });
  };
  abi_.metric_name = [](const engine_host* host, size_t index) {
    const char* name = nullptr;
    with(host, [&](TrainingServices& services) {
      if (index < services.metrics().size()) name = services.metrics().begin()[index].key_c_str();
      return ENGINE_OK;
    });
    return name;
  };
  abi_.set_metric = [](const engine_host* host, const char* name, double value) {
    return with(host, [&](TrainingServices& services) {
      services.set_metric(text(name), value);
      return ENGINE_OK;
    });
  };
  abi_.get_hyperparameter = [](const engine_host* host, const char* key, double* value) {
    return with(host, [&](TrainingServices& services) {
      const auto found = services.hyperparameters().find(text(key));
      if (found == services.hyperparameters().end()) return ENGINE_NOT_FOUND;
      place_for(value) = found->second;
      return ENGINE_OK;
    });
  };
  abi_.hyperparameter_name = [](const engine_host* host, size_t index) -> const char* {
    TrainingServices* services = owner(host).services_;
    if (services == nullptr || index >= services->hyperparameters().size()) return nullptr;
    return std::next(services->hyperparameters().begin(), static_cast<ptrdiff_t>(index))->first.c_str();
  };
  abi_.set_hyperparameter = [](const engine_host* host, const char* key, double value) {
    return with(host, [&](TrainingServices& services) { return services.set_hyperparameter(text(key), value); });
  };
  abi_.snapshot_weights = [](const engine_host* host, const char* tag) {
    return with(host, [&](TrainingServices& services) { return services.snapshot_weights(text(tag)); });
  };
  abi_.restore_weights = [](const engine_host* host, const char* tag) {
    return with(host, [&](TrainingServices& services) { return services.restore_weights(text(tag)); });
  };
  abi_.save_weights = [](const engine_host* host, const char* path) {
    return with(host, [&](TrainingServices& services) { return services.save_weights(text(path)); });
  };
  abi_.visit_weights = [](const engine_host* host, const engine_writer* visitor) {
    return with(host, [&](TrainingServices& services) {
      const engine_writer known = copy_known_part(visitor);
      if (known.write == nullptr) throw std::runtime_error("it asked to visit the weights, and gave no function");
      return services.visit_weights(known);
    });
  };
  abi_.set_weights = [](const engine_host* host, const engine_reader* weights) {
    return with(host, [&](TrainingServices& services) {
      const engine_reader known = copy_known_part(weights);
      if (known.arrays == nullptr) throw std::runtime_error("it asked to set the weights, and gave none");
      return services.set_weights(known);
    });
  };
  abi_.request_stop = [](const engine_host* host, const engine_stop* request) {
    owner(host).serve([&] {
      if (RunServices* services = owner(host).run_services_) services->request_stop(copy_known_part(request));
      return ENGINE_OK;
    });
  };
  abi_.reserve_memory = [](const engine_host* host, int32_t, uint64_t bytes) -> uint64_t {
    const std::shared_lock lock(owner(host).reserving_);
    RunServices* services = owner(host).run_services_;
    return services != nullptr ? services->reserve_memory(plausible(bytes).count()) : bytes;
  };
}

}  // namespace engine
