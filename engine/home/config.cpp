#include "home/config.hpp"

#include <set>

#include "experiment/engine_keys.hpp"
#include "experiment/key_checker.hpp"
#include "experiment/on_end.hpp"
#include "os/process.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

Key config_key() {
  using enum KeyType;
  const Key device{.type = table,
                   .children = {
                       {.name = "name", .type = string, .help = "cpu, cpu:N or cuda:N", .required = true},
                       {"memory", size, "", "", "(0, inf)"},
                       {"slots", integer, "", "", "[1, 100000]"},
                       {"share_with_others", boolean, "", "true"},
                   }};
  Key slurm = slurm_key();
  slurm.children.push_back({"max_jobs", integer, "", "100", "[1, 100000]"});
  slurm.children.push_back({"max_pending", integer, "", "10", "[1, 100000]"});
  slurm.children.push_back({"poll", duration, "", "'30s'", "[0.1, 3600]"});
  slurm.children.push_back({"lease", duration, "", "'1m'", "[1, 3600]"});
  return {.type = table,
          .children = {
              {.name = "devices", .type = array, .default_value = "[]", .children = {device}},
              {"host_memory", size, "", "", "(0, inf)"},
              {"runs_dir", path},
              {"shared_dir", string},
              {"stop_grace", duration, "", "'10s'"},
              {"measure_deadline", duration, "", "'1m'"},
              {"load_timeout", duration, "", "'2m'"},
              {"idle_exit", duration, "", "'10s'"},
              {"max_restarts", integer, "", "3", "[0, 10000]"},
              on_end_key(),
              launcher_key(),
              slurm,
          }};
}

bool is_device_name(const std::string& name) {
  const auto parts = split(name, ':');
  const bool numbered =
      parts.size() == 2 && !parts[1].empty() && parts[1].find_first_not_of("0123456789") == std::string::npos;
  return name == "cpu" || (numbered && (parts[0] == "cpu" || parts[0] == "cuda"));
}

std::optional<Bytes> size_at(const json::value& table, const char* key) {
  if (member(table, key).is_null()) return std::nullopt;
  return Bytes(static_cast<uint64_t>(quantity_of(member(table, key))));
}

SlurmConfig slurm_config(const json::value& table) {
  return {table.as_object(), member(table, "max_jobs").to_number<int>(), member(table, "max_pending").to_number<int>(),
          Seconds(quantity_of(member(table, "poll"))), Seconds(quantity_of(member(table, "lease")))};
}

}  // namespace

Config read_config(const fs::path& file) {
  Document document = fs::exists(file) ? read_document(file) : Document{};
  anchor_on_end(document);
  KeyChecker checker(document);
  const json::value tree = checker.check(document.tree, config_key(), "");
  checker.throw_problems();

  const auto duration = [&](const char* key) { return Seconds(quantity_of(member(tree, key))); };
  Config config{.host_memory = size_at(tree, "host_memory"),
                .runs_dir = text_of(member(tree, "runs_dir")),
                .stop_grace = duration("stop_grace"),
                .measure_deadline = duration("measure_deadline"),
                .load_timeout = duration("load_timeout"),
                .idle_exit = duration("idle_exit"),
                .max_restarts = member(tree, "max_restarts").to_number<int>(),
                .launcher = text_of(member(tree, "launcher")),
                .slurm = slurm_config(member(tree, "slurm"))};
  if (const json::value& on_end = member(tree, "on_end"); on_end.is_array()) decode(on_end, config.on_end);
  std::string shared = text_of(member(tree, "shared_dir"));
  if (shared.empty()) shared = variable(current_environment(), "ENGINE_SHARED_DIR");
  if (shared != "none") config.shared_dir = fs::path(shared.empty() ? "/tmp/engine-shared" : shared).lexically_normal();
  if (!config.shared_dir.has_filename()) config.shared_dir = config.shared_dir.parent_path();
  if (shared != "none" && !config.shared_dir.is_absolute())
    checker.complain("shared_dir", fmt(R"(expected a path from /, or "none", found '{}'.)", shared));
  std::set<std::string> names;
  for (const auto& table : member(tree, "devices").as_array()) {
    const std::string path = fmt("devices.{}.name", config.devices.size());
    DeviceConfig& device = config.devices.emplace_back(text_of(member(table, "name")), size_at(table, "memory"));
    if (const auto* slots = member(table, "slots").if_int64()) device.slots = static_cast<int>(*slots);
    device.share_with_others = member(table, "share_with_others").as_bool();
    if (!is_device_name(device.name))
      checker.complain(path, fmt("expected cpu, cpu:N or cuda:N, found '{}'.", device.name));
    if (!names.insert(device.name).second) checker.complain(path, fmt("{} is named twice.", device.name));
    const bool divided = std::ranges::any_of(names, [](const std::string& name) { return name.starts_with("cpu:"); });
    if (divided && names.erase("cpu") > 0)
      checker.complain(path, "cpu:N devices replace cpu, so name one or the other.");
  }
  checker.throw_problems();
  return config;
}

}  // namespace engine
