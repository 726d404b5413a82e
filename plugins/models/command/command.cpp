// A model that stands in for another program.
#include <engine_sdk/model.hpp>

#include "config/config_file.hpp"
#include "conversation/conversation.hpp"
#include "description.hpp"
#include "keys.hpp"
#include "process/launch.hpp"

namespace command {
namespace {

using namespace engine_sdk;

class Command {
 public:
  static uint64_t flags() { return ENGINE_MODEL_USES_CUDA | ENGINE_MODEL_REPLICATES; }
  static Params sections() { return declared_sections(); }

  static void check(Host host) {
    if (const Value steps = host.experiment()["fit"]["steps_per_epoch"]; steps.exists())
      steps.reject("the program decides where its epochs end. Remove this key, or pass it in model.args.");
    if (const Value replicas = host.experiment()["resources"]["replicas"]; replicas.integer() > 1)
      replicas.reject("a script starts its own ranks. Give it its cards with resources.gpus.");
    const OutputReader reader(host);
    const Invocation invocation = invocation_of(host);
    check_launch(host, invocation);
    ConfigFile::check(host, invocation);
    describe_program(host, invocation, reader.has_patterns() ? reader.names() : std::vector<std::string>{});
  }

  explicit Command(Host host)
      : host_(host),
        invocation_(invocation_of(host)),
        config_(host, invocation_),
        reader_(host),
        process_(host, prepare_launch(host, invocation_),
                 [this](const std::string& line, bool is_redraw) { reader_.read(line, is_redraw); }),
        conversation_(host, invocation_, reader_, process_) {
    if (invocation_.resumes_itself) reader_.keep_journal();
  }

  static Plan plan() { return {}; }
  void begin(uint32_t) { conversation_.metrics().clear(); }
  void metrics(uint32_t, const MetricSink& sink) { conversation_.metrics().report(sink); }
  uint32_t step(uint32_t) { return conversation_.step(); }
  void set_hyperparameter(const std::string& key, double value) { conversation_.set(key, value); }
  bool can_save() const { return conversation_.can_save(); }
  void save(uint32_t part, const Writer& writer) { conversation_.save(part, writer); }
  void load(uint32_t part, const Reader& reader) { conversation_.load(part, reader); }

  void end(const engine_stop& ending) {
    conversation_.end(ending);
    if (ending.outcome != ENGINE_FINISH) return;
    describe_keys_used(host_, invocation_, conversation_.is_explicit());
    config_.account_for_reading();
    if (std::string_view(ending.reason) != "pruned") reader_.account_for_patterns();
  }

 private:
  Host host_;
  Invocation invocation_;
  ConfigFile config_;
  OutputReader reader_;
  Process process_;
  Conversation conversation_;
};

}  // namespace
}  // namespace command

ENGINE_MODEL(command::Command, "command", "Runs a Python script, or any other program")
