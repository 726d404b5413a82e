#include "slurm/request.hpp"

#include <array>
#include <cmath>
#include <set>

#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine::slurm {
namespace {

constexpr Bytes usual_first_memory = gibibytes(8);
constexpr std::string_view gres_option = "--gres=";

struct Reserved {
  std::string_view names;
  std::string_view remedy;
};

constexpr std::array<Reserved, 5> reserved_options{{
    {"mem mem-per-cpu mem-per-gpu", "the engine measures memory. resources.memory or resources.host_memory fixes it"},
    {"gpus gpus-per-node gpus-per-task gpus-per-socket", "use resources.device, resources.gpus and slurm.gpu_type"},
    {"cpus-per-task cpus-per-gpu", "use resources.threads, or slurm.cpus"},
    {"job-name input output error label pty multi-prog nodes ntasks jobid export test-only quit-on-interrupt",
     "the engine needs that for itself"},
    {"cluster clusters", "an ENGINE_HOME serves one cluster"},
}};

std::string gres_of(const Request& request) {
  const Settings& settings = request.settings;
  const std::string type = settings.gpu_type.empty() ? "" : settings.gpu_type + ":";
  std::vector<std::string> wanted;
  if (request.shards > 0) wanted.push_back(fmt("shard:{}{}", type, request.shards));
  if (request.shards == 0 && request.gpus > 0) wanted.push_back(fmt("gpu:{}{}", type, request.gpus));
  for (const std::string& option : settings.options) {
    if (option.starts_with(gres_option)) wanted.push_back(option.substr(gres_option.size()));
  }
  return join(wanted, ",");
}

}  // namespace

Settings settings_of(json::object defaults, const json::value& own) {
  if (own.is_object()) {
    for (const auto& [key, value] : own.get_object()) defaults[key] = value;
  }
  const auto text = [&](const char* key) { return text_of(member(defaults, key)); };
  Settings settings{text("partition"), text("account"), {}, text("gpu_type"), usual_first_memory, {}, text("setup")};
  if (defaults.contains("time")) settings.time = Seconds(quantity_of(defaults.at("time")));
  if (defaults.contains("first_memory"))
    settings.first_memory = Bytes(static_cast<uint64_t>(quantity_of(defaults.at("first_memory"))));
  decode(member(defaults, "cpus"), settings.cpus);
  if (defaults.contains("options")) decode(defaults.at("options"), settings.options);
  return settings;
}

std::string complaint_about(const std::string& option) {
  const std::string name = option.substr(0, option.find('='));
  if (name.size() < 3 || !name.starts_with("--") || name.find(' ') != std::string::npos)
    return fmt("expected one long option, such as '--qos=long' or '--exclusive', found '{}'.", option);
  for (const auto& [names, remedy] : reserved_options) {
    if (std::ranges::count(split(names, ' '), name.substr(2)) > 0) return fmt("{} cannot be given: {}.", name, remedy);
  }
  for (const std::string& resource : split(name == "--gres" ? option.substr(name.size()) : "", ',')) {
    const std::string kind = replace_all(split(resource, ':').front(), "=", "");
    if (kind == "gpu" || kind == "shard") return fmt("--gres cannot ask for GPUs: {}.", reserved_options[1].remedy);
  }
  return "";
}

std::vector<std::string> srun_arguments(const Request& request) {
  const Settings& settings = request.settings;
  std::vector<std::string> arguments;
  if (!settings.partition.empty()) arguments.push_back("--partition=" + settings.partition);
  if (!settings.account.empty()) arguments.push_back("--account=" + settings.account);
  if (settings.time) arguments.push_back(fmt("--time={:.0f}", std::ceil(settings.time->count() / 60)));
  if (request.whole_node) arguments.emplace_back("--exclusive");
  for (const std::string& option : settings.options) {
    if (!option.starts_with(gres_option)) arguments.push_back(option);
  }
  if (const std::string gres = gres_of(request); !gres.empty()) arguments.push_back(fmt("{}{}", gres_option, gres));
  if (request.slurm_counts_memory) arguments.push_back(fmt("--mem={}M", request.memory.count() >> 20U));
  arguments.insert(arguments.end(), {"--job-name=" + request.name, fmt("--cpus-per-task={}", request.cpus), "--nodes=1",
                                     "--ntasks=1", "--mpi=none", "--export=ALL", "--unbuffered"});
  const auto command = after_setup(settings.setup, {program_directory() / "engine-worker", "--node"});
  arguments.insert(arguments.end(), command.begin(), command.end());
  return arguments;
}

std::vector<std::string> after_setup(const std::string& setup, const std::vector<std::string>& command) {
  if (setup.empty()) return command;
  // A sourced script would see the arguments as its own, and `conda activate` acts on them.
  std::vector<std::string> arguments{
      "bash", "-c",
      R"(engine_words=("$@"); set --; source "${engine_words[0]}" </dev/null >&2 && exec "${engine_words[@]:1}")",
      "slurm.setup", setup};
  arguments.insert(arguments.end(), command.begin(), command.end());
  return arguments;
}

}  // namespace engine::slurm
