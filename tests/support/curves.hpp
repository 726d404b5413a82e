#pragma once

#include "support/scripts.hpp"

namespace engine::test {

/// A script with the arguments x and y, from 0 to 1, that can resume. `report` is the arguments of run.report, in terms
/// of those and of `epoch`. Ends inside [sweep], with one trial at a time.
inline std::string formula(const Sandbox& box, const std::string& report, int epochs, bool can_resume = true) {
  const std::string source = fmt(R"(import argparse, math, engine_sdk
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, default=0.5)
parser.add_argument("--y", type=float, default=0.5)
args = parser.parse_args()
x, y, trained = args.x, args.y, []
run = engine_sdk.current_run()
if {}:
    run.keep_state(save=lambda path: path.write_text(repr(trained)), load=lambda path: trained.extend(eval(path.read_text())))
for epoch in run.epochs():
    run.report({})
    trained.append(epoch)
if not run.interrupted:
    print("trained", trained)
)",
                                 can_resume ? "True" : "False", report);
  return fmt("fit.epochs = {}\n{}[sweep]\nmax_parallel = 1\n", epochs, script(box, source));
}

inline constexpr const char* x_and_y =
    "\n[sweep.parameters]\n'model.args.x' = { min = 0.0, max = 1.0 }\n'model.args.y' = { min = 0.0, max = 1.0 }\n";

inline double x_of(const Json& run) { return run["params"]["model.args.x"].number(); }

inline int64_t count_of_state(const Json& runs, const char* state) {
  return std::ranges::count_if(runs.items(), [&](const Json& run) { return run["state"] == state; });
}

}  // namespace engine::test
