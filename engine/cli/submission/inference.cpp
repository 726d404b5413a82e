#include "cli/submission/inference.hpp"

#include "cli/submission/experiments.hpp"
#include "client/client.hpp"
#include "experiment/data_keys.hpp"
#include "experiment/key_checker.hpp"
#include "experiment/toml_reader.hpp"
#include "run/error.hpp"
#include "text/format.hpp"

namespace engine::cli {

std::vector<Option> inference_options(std::vector<Option> own) {
  own.insert(own.begin(),
             {"RUN", "A run, a sweep for its best point, or an experiment file with [init]", Option::one, "", true});
  own.insert(own.end(), {{"--weights", "Of a run: best, the default, or last", Option::one, "WHICH"},
                         {"--set", "Change a key, as in --set fit.batch_size=1024", Option::many, "KEY=VALUE"},
                         {"--device", "cpu, cuda, cuda:2, or a list to choose from", Option::one, "DEVICE"},
                         after_option(),
                         {"--detach", "Return at once, and leave it going"}});
  return own;
}

json::object inference_request(const Arguments& arguments) {
  const std::string subject = arguments.one("RUN");
  json::object request;
  if (lowercase(subject).ends_with(".toml")) {
    if (arguments.has("--weights")) throw UsageError("--weights is for a run. A file names its own, in init.weights.");
    Arguments as_file = arguments;
    as_file.given["FILE"] = {subject};
    request = read_experiments(as_file);
  } else {
    request = {{"targets", arguments.list("RUN")},
               {"set", encode(assignments_in(arguments))},
               {"weights", arguments.one("--weights")},
               {"caller", this_caller()}};
  }
  if (!arguments.has("--data")) return request;
  std::string data = arguments.one("--data");
  if (fs::exists(data) || std::ranges::count(data_key().children.front().choices, data) == 0) {
    data = absolute_path(data, fs::current_path());
    if (!fs::exists(data)) throw UsageError("--data: " + no_such_path(data));
  }
  request["data"] = data;
  return request;
}

}  // namespace engine::cli
