#include "support/cluster.hpp"
#include "support/fake_machine.hpp"
#include "support/scripts.hpp"
#include "support/views.hpp"

namespace engine::test {
namespace {

/// Runs a script of tests/browser, which drives Chromium.
void in_browser(Sandbox& box, const std::string& name, const std::function<void()>& prepare = {},
                const std::string& check = "") {
  const std::string node = variable(box.environment, "ENGINE_TEST_NODE");
  if (node.empty()) SKIP("ENGINE_TEST_NODE does not name Node.js; ./dev test sets it where npm can fetch packages");
  box.environment["ENGINE_TEST_CHROMIUM"] = program_on_path("chromium");
  box.environment["ENGINE_TEST_PROGRAM"] = build_directory() / "bin" / "engine";
  if (prepare) prepare();
  const Outcome outcome =
      Process({node, source_directory() / "tests" / "browser" / (name + ".ts"), check}, box.environment, box.dir())
          .wait();
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
}

std::string named(const std::string& name, const std::string& more = "") {
  return fmt("name = '{}'\n{}\n", name, more);
}

void add_single_runs(Sandbox& box) {
  box.run(named("overfit", "tags = ['v1', 'baseline']") + replay("val_loss = [0.5, 0.2, 0.8]", 3));
  box.run(named("steady", "tags = ['v10', 'no-baseline']") + replay("val_loss = [0.6, 0.5, 0.4]", 3));
  box.run(named("blown") + replay("val_loss = [0.7, 50.0, 1e9]", 3));
  box.run(
      named("segmenter") +
      replay("loss = [1.0], val_loss = [1.0], accuracy = [0.5], val_accuracy = [0.5], recall = [0.2], val_dice = [0.3]",
             2) +
      "monitor = 'val_dice'");
  box.once_at_step(box.submit(named("steered") + endless()));
  box.json({"set", "steered", "optimizer.learning_rate=0.25"});
  box.json({"stop", "steered"});
  const std::string noisy = script(box, R"(
import engine_sdk, random
run = engine_sdk.current_run()
for epoch in run.epochs():
    run.report(loss=1 + random.random(), **({"val_loss": 1 + random.random()} if epoch % 7 == 0 else {}))
)");
  box.run(named("long") + noisy + "[fit]\nepochs = 1500");
  box.run(named("longer") + noisy + "[fit]\nepochs = 2500");

  const std::string painting = fmt(R"py(
import os
os.mkdir("samples")
open("samples/1.svg", "w").write('<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30" onload="alert(1)"><script>alert(2)</script></svg>')
open("report.html", "w").write("<script>alert(3)</script>")
os.symlink("{}", "secret.txt")
)py",
                                   (box.home() / "config.toml").string());
  box.run(named("painter") + script(box, painting));
  box.run(named("repainter") + script(box, painting + "print('<b>new</b>')\n"));
}

void add_sweeps(Sandbox& box) {
  box.run(named("rough") + script(box, R"(
import sys
n = int(sys.argv[2])
print(f"val_loss={1 / 0 if n == 4 else float('nan') if n == 5 else 1e6 if n == 6 else 0.0011 + n * 1e-6}")
)") + loss_pattern +
              sweep_of(18),
          {}, 1);
  box.run(named("wide") + in_shell(box, "echo val_loss=0.$$") + R"(
[sweep]
method = 'random'
trials = 8
[sweep.parameters]
'model.args.backbone' = ['efficientnet_b0_pretrained', 'efficientnet_b3_pretrained', 'resnet50']
'model.args.learning_rate_of_the_head' = { min = 1e-4, max = 0.1, log = true }
'model.args.learning_rate_of_the_backbone' = { min = 1e-6, max = 1e-3, log = true }
'model.args.weight_decay' = { min = 0.0, max = 0.1 }
'model.args.augmentation_policy' = ['trivial_augment_wide', 'none']
'model.args.label_smoothing' = { min = 0.0, max = 0.2 }
'model.args.batch_size' = [32, 64, 128]
'model.args.scheduler' = ['cosine_with_restarts', 'one_cycle']
)");
  box.write("slow-sweep.toml", endless() + "[sweep.parameters]\nseed = [1, 2]");
}

}  // namespace

TEST_CASE("in a browser, a run's curve grows, and Stop stops that run alone") {
  Sandbox box;
  box.write("first.toml", falling("first"));
  box.write("second.toml", falling("second"));
  in_browser(box, "steering");
}

TEST_CASE("in a browser, runs are filtered, compared and looked into, and their text stays text") {
  Sandbox box;
  in_browser(box, "looking", [&] {
    box.run("name = 'slow'\noptimizer.learning_rate = 0.001\n" + replay("val_loss = [0.9, 0.8]", 2));
    box.run("name = 'fast'\noptimizer.learning_rate = 0.1\n" +
            replay("val_loss = [0.5, 0.2], constructor = [nan], wild = [1.0, 1e38]", 2));
    box.run("name = '<img src=x onerror=alert(1)>'\ntags = ['<b>tag</b>']\n" +
            script(box, R"(print("<script>alert(2)</script>\x1b[2J"))"));
    box.run("name = 'search'\n" + replay("val_loss = [1.0]", 1) +
            "[sweep.parameters]\n'model.metrics.val_loss' = [[0.7], [0.4], [0.6]]\n'optimizer.learning_rate' = [0.1, "
            "0.2]\n");
    box.run("name = 'trade'\n" + replay("", 1) +
            "[sweep]\nmonitor = ['val_loss', 'latency']\nparameters.'model.metrics' = [{ val_loss = [0.5], latency = "
            "[1] }, "
            "{ val_loss = [0.2], latency = [9] }, { val_loss = [0.6], latency = [4] }]");
  });
}

TEST_CASE("in a browser, 10,000 runs come a page at a time, and a million points keep their spike") {
  Sandbox box;
  in_browser(box, "crowded", [&] { fill_home(box, 10000, 1000000); });
}

TEST_CASE("in a browser, no control moves or changes its meaning under the pointer") {
  Sandbox box("[[devices]]\nname = 'cpu'\nslots = 2\n");
  box.write("long.toml", falling("long"));
  box.write("sweep.toml", falling("search") + "[sweep.parameters]\nseed = [1]");
  box.write("plain.toml", in_shell(box, "echo val_loss=1; sleep 600"));
  in_browser(box, "clicking");
}

TEST_CASE("in a browser, figures are right and nothing that matters is hidden") {
  Sandbox box(one_slot);
  in_browser(box, "figures", [&] {
    add_single_runs(box);
    add_sweeps(box);
  });
}

TEST_CASE("in a browser, a GPU's timeline gives what a run reserved and used, until now") {
  Machine machine({24});
  in_browser(
      machine, "elsewhere",
      [&] {
        machine.once_at_step(machine.submit(named("small") + gpu_user("takes = '340MiB'\nuntil = 'go'")), 200);
        machine.write("go", "");
        machine.wait("1");
      },
      "gpu");
}

TEST_CASE("in a browser, a run on Slurm has its job and its node, and can be paused") {
  Cluster cluster;
  in_browser(cluster, "elsewhere", [&] { cluster.once_at_step(cluster.submit(falling("job")), 20); }, "slurm");
}

TEST_CASE("in a browser, an evaluation and the run that it scored have its figures", "[torch]") {
  Sandbox box;
  in_browser(
      box, "elsewhere",
      [&] {
        box.run(named("net") + network(mlp_layers(8), "max_steps = 20"));
        box.json({"evaluate", "net"});
      },
      "evaluation");
}

}  // namespace engine::test
