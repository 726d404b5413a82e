#include "experiment/engine_keys.hpp"

#include <algorithm>

#include "experiment/data_keys.hpp"

namespace engine {
namespace {

using enum KeyType;

constexpr const char* positive = "[1, inf)";

Key neutral(Key key) {
  key.memory_neutral = true;
  return key;
}

Key list_of_strings(const char* name, const char* help) {
  return {.name = name, .type = array, .help = help, .children = {{.type = string}}};
}

Key mode_key() {
  return neutral({"mode",
                  string,
                  "Whether the monitored metric should fall or rise; auto goes by its name",
                  "'auto'",
                  "",
                  {"auto", "min", "max"}});
}

Key fit_key() {
  Key epochs = neutral({"epochs", integer, "Epochs to train", "1", positive});
  epochs.live = true;
  return {
      .name = "fit",
      .type = table,
      .children = {
          epochs,
          {"batch_size", integer, "Examples in a step", "32", "[1, 1000000000]"},
          neutral({"steps_per_epoch", integer, "Steps in an epoch; the data carries on across epochs", "", positive}),
          neutral({"max_steps", integer, "End after this many steps in all", "", positive}),
          neutral(
              {"checkpoint_every", duration, "Time between checkpoints, stretched so that they cost under 2%", "'1m'"}),
          neutral({"log_every", integer,
                   "Steps between the rows of metrics by step; by default ever more, from 1 to 500", "", positive}),
          mode_key(),
          neutral({"monitor", string, "The metric that picks the best epoch"}),
          neutral({.name = "also_monitor",
                   .type = array,
                   .help = "More metrics to find in a script's output",
                   .children = {{.type = string}}}),
      }};
}

Key resources_key() {
  return {.name = "resources",
          .type = table,
          .children = {
              {.name = "device",
               .type = one_of,
               .help = "auto, cpu, cuda, one device, or a list to choose from",
               .default_value = "'auto'",
               .children = {{.type = string}, list_of_strings("", "")},
               .memory_neutral = true},
              {"replicas", integer, "Devices that the run spans", "1", "[1, 64]"},
              {"gpus", integer, "GPUs on one machine, reserved together; 0 for none", "", "[0, 64]"},
              {"threads", integer, "CPU threads", "1", "[1, 1024]"},
              neutral({"priority", integer, "A higher one goes first, and pauses lower ones for their room", "0",
                       "[-1000000, 1000000]"}),
              neutral({"preemptible", boolean,
                       "Whether it may be paused for another run; by default, if its resume is exact"}),
              neutral({"retries", integer, "Restarts from the last checkpoint after a crash", "0", "[0, 1000000]"}),
              neutral({"exclusive", boolean, "Share the device with no other run", "false"}),
              neutral({"memory", size, "Reserve exactly this on the device, in place of the measured footprint", "",
                       "(0, inf)"}),
              neutral({"host_memory", size, "The same for the host memory of a run on a GPU", "", "(0, inf)"}),
              launcher_key(),
          }};
}

}  // namespace

Key launcher_key() {
  return neutral({"launcher", string, "Where it runs: on this machine, or as a Slurm job", "", "", {"local", "slurm"}});
}

Key on_end_key() {
  return neutral(list_of_strings("on_end", "A command to call when it has ended, with its JSON on standard input"));
}

Key slurm_key() {
  return neutral(
      {.name = "slurm",
       .type = table,
       .children = {
           {"partition", string, "A partition, or several with commas between"},
           {"account", string, "The account to charge"},
           {"time", duration, "Each job's time limit; a run that needs longer goes on in another", "", "(0, inf)"},
           {"cpus", integer, "Cores for each job; by default its threads, or for a script up to 4 for each GPU", "",
            "[1, 4096]"},
           {"gpu_type", string, "The kind of GPU, as the cluster names it"},
           {"first_memory", size, "The --mem of a job that has not been measured", "", "(0, inf)"},
           list_of_strings("options", "More for srun, each as --name=value"),
           {.name = "setup", .type = path, .help = "A bash script to source first", .must_exist = true},
       }});
}

std::vector<Key> experiment_keys(const PluginDescription& model) {
  std::vector<Key> keys{
      neutral({"name", string, "What to call the run"}),
      neutral(list_of_strings("tags", "Labels for `engine ls --tag`")),
      neutral({"note", string, "Anything that is worth remembering about it"}),
      on_end_key(),
      neutral({"seed", integer, "Decides all that is random", "0", "[0, inf)"}),
      neutral({"runs_dir", path, "Where the run's folder is made"}),
      {.name = "model", .type = table, .children = {neutral({"plugin", string, "A plugin's name or path"})}},
  };
  if (model.abilities.uses_data) keys.push_back(data_key());
  if (model.abilities.saves) keys.push_back(init_key());
  keys.push_back(fit_key());
  keys.push_back(resources_key());
  keys.push_back(slurm_key());

  for (const Key& section : model.keys) {
    const auto own = std::ranges::find(keys, section.name, &Key::name);
    if (own == keys.end()) {
      keys.insert(std::ranges::find(keys, "fit", &Key::name), section);
      continue;
    }
    for (const Key& key : section.children) {
      // A model may give one of the engine's keys another default, but not another meaning.
      const auto same = std::ranges::find(own->children, key.name, &Key::name);
      if (same == own->children.end()) {
        own->children.push_back(key);
      } else if (!key.default_value.empty()) {
        same->default_value = key.default_value;
      }
    }
  }
  return keys;
}

std::vector<Key> callback_keys(const PluginDescription& callback) {
  std::vector<Key> keys{
      {"plugin", string, "A plugin's name or path"},
      {"name", string, "What --set and sweeps call it"},
      {"enabled", boolean, "false switches it off"},
  };
  keys.insert(keys.end(), callback.keys.begin(), callback.keys.end());
  return keys;
}

}  // namespace engine
