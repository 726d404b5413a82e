// On the real CPU, with no slots set.
#include "os/resources.hpp"
#include "support/scripts.hpp"

namespace engine::test {
namespace {

constexpr const char* until_go = R"(import os, time
def train(work):
    while not os.path.exists(os.environ["GO"]):
        work()
        print("val_loss=1", flush=True)
)";

class Cores : public Sandbox {
 public:
  Cores() : Sandbox("") { environment["GO"] = dir() / "go"; }
  size_t running() const { return json({"ls", "--state", "running"}).size(); }
};

TEST_CASE("scripts that mostly wait run many at once") {
  Cores box;
  const int trials = std::min(granted_cores() + 6, 40);
  box.submit(script(box, std::string(until_go) + "train(lambda: time.sleep(0.2))") + loss_pattern +
             "[resources]\nmemory = '64MiB'\n" + sweep_of(trials));
  eventually("all run", [&] { return std::cmp_equal(box.running(), trials); });
  box.write("go", "");
}

TEST_CASE("scripts that each fill the cores run one at a time, and the next says why it waits") {
  Cores box;
  const std::string source = fmt(R"({}def spin():
    began = time.monotonic()
    while time.monotonic() < began + 0.5: pass
for _ in range({} - 1):
    if os.fork() == 0:
        while not os.path.exists(os.environ["GO"]): pass
        os._exit(0)
train(spin)
)",
                                 until_go, granted_cores());
  box.submit(script(box, source) + loss_pattern + sweep_of(2));
  box.once("2", "reason", "waiting_for_compute");
  CHECK(box.running() == 1);
  CHECK(box.show("1")["compute"]["cores"].number() > 0.75 * granted_cores());
  box.write("go", "");
  CHECK(box.json({"wait", "1", "2"}).pluck("attempts") == "[1,1]");
}

}  // namespace
}  // namespace engine::test
