#include <boost/locale/utf.hpp>

#include "support/python.hpp"
#include "support/views.hpp"

namespace engine::test {
namespace {

/// `engine top` at 80x24, in a tmux server of its own.
class Terminal {
 public:
  explicit Terminal(const Sandbox& box) : box_(box), tmux_(program_on_path("tmux")) {
    const std::string command =
        shell_quoted((build_directory() / "bin" / "engine").string()) + " top; echo status $?; cat";
    tmux({"new-session", "-d", "-x", "80", "-y", "24", "/bin/sh", "-c", command});
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { tmux({"kill-server"}); }

  std::string tmux(Words words) const {
    words.insert(words.begin(), {tmux_, "-u", "-f", "/dev/null", "-S", box_.home() / "tmux"});
    Environment environment = box_.environment;
    environment["LC_ALL"] = "C.UTF-8";
    return Process(words, environment, box_.dir()).wait().out;
  }

  void press(Words keys) const {
    keys.insert(keys.begin(), "send-keys");
    tmux(keys);
  }

  /// Waits for a line that holds all of `parts`, and gives it.
  std::string line_with(const Words& parts) const {
    std::string found;
    eventually("a line has " + join(parts, ", "), [&] {
      const std::string screen = tmux({"capture-pane", "-p"});
      for (const std::string& line : split(screen, '\n')) {
        if (std::ranges::all_of(parts, [&](const std::string& part) { return contains(line, part); })) found = line;
      }
      return !found.empty();
    });
    return found;
  }

 private:
  const Sandbox& box_;
  std::string tmux_;
};

/// For text in which only CJK is wide.
size_t column_of(const std::string& line, const std::string& part) {
  size_t column = 0;
  const auto end = line.begin() + static_cast<ptrdiff_t>(line.find(part));
  for (auto next = line.begin(); next != end;)
    column += boost::locale::utf::utf_traits<char>::decode(next, end) >= 0x3000 ? 2 : 1;
  return column;
}

}  // namespace

TEST_CASE("top shows devices, progress and why a run waits, and steers only the run under the cursor") {
  Sandbox box("[[devices]]\nname = 'cpu'\nmemory = '1GiB'\nslots = 4\n");
  const Terminal top(box);
  top.line_with({"There are no runs yet"});
  const std::string memory = "[resources]\nmemory = '400MiB'\n";
  box.once_at_step(box.submit(falling("first") + memory));
  box.once_at_step(box.submit(falling("second") + memory));
  box.submit(falling("third") + memory);

  top.line_with({"cpu", "1 first", "2 second", "800 MiB of 1.00 GiB", "2/4 slots"});
  top.line_with({"❯", "1 first", "running", "0%", "0.2500", "0.7500", "▇", "▁"});
  top.line_with({"3 third", "queued", "400 MiB"});

  top.press({"Down", "s"});
  top.line_with({"Stop 2 second?"});
  top.press({"n", "p"});
  top.line_with({"❯", "2 second", "paused"});
  top.line_with({"3 third", "running"});
  top.press({"e", "y"});
  top.line_with({"only a running one can finish its epoch"});
  top.press({"r"});
  top.line_with({"2 second", "queued", "3 of 3"});
  top.press({"Up", "s", "y"});
  CHECK(box.wait("3", 3)["state"] == "stopped");
  top.line_with({"2 second", "running"});
  CHECK(box.show("1")["attempts"] == 1);
  top.line_with({"❯", "3 third", "stopped"});
  top.press({"Home", "e", "y"});
  CHECK(box.wait("1")["state"] == "completed");
  CHECK(box.show("2")["state"] == "running");

  box.json({"shutdown"});
  top.line_with({"The supervisor has ended"});
  CHECK(box.supervisor_pid() == 0);
  box.json({"resume", "2"});
  top.line_with({"engine top", "1 running"});
  top.press({"q"});
  top.line_with({"status 0"});
}

TEST_CASE("top lines up wide characters, and lets no name or log steer the terminal") {
  Sandbox box;
  const Terminal top(box);
  const std::string curve = replay("loss = [0.5]", 1);
  for (const char* name :
       {"narrow", "模型训练", "x很长很长很长很长很长很长很长的名字", "很长很长很长很长很长很长很长的名字"})
    box.run(fmt("name = '{}'\n", name) + curve);
  box.run("name = \"\\u001b]2;owned\\u0007\"\n" +
          script(box, R"(print("\x1b]2;owned\x07 \x1b[32m绿色\x1b[0m\n10%\r100%\n" + "宽" * 50))"));

  const size_t column = column_of(top.line_with({"1 narrow", "completed", "0.5000"}), "completed");
  for (const char* name : {"2 模型训练", "3 x很长", "4 很长"}) {
    const std::string line = top.line_with({name, "completed", "0.5000"});
    CHECK(column_of(line, "completed") == column);
  }
  top.line_with({"5 \\x1b]2;"});
  top.press({"Home"});
  top.line_with({"❯", "5 \\x1b]2;"});
  top.press({"l"});
  top.line_with({"\\x1b]2;owned\\x07 绿色"});
  CHECK(top.line_with({"100%"}) == " 100%");
  CHECK(count_in(top.line_with({"宽"}), "宽") == 11);
  CHECK_FALSE(contains(top.tmux({"display-message", "-p", "#{pane_title}"}), "owned"));

  top.press({"q", "/", "模型", "Enter"});
  top.line_with({"2 模型训练", "1 of 1"});
  top.tmux({"resize-window", "-x", "20", "-y", "5"});
  top.line_with({"The window is too"});
  top.tmux({"resize-window", "-x", "160", "-y", "50"});
  top.line_with({"DEVICE", "learning_rate"});
}

TEST_CASE("top moves through 10,000 runs, and draws a long curve with its spike") {
  const Sandbox box;
  program_on_path("tmux");
  fill_home(box, 10000, 100000);
  const Terminal top(box);
  top.line_with({"9800 completed", "200 stopped"});
  top.press({"End"});
  top.line_with({"1 marathon", "10000 of 10000"});
  top.line_with({"9.0000"});
  top.press({"/", "net-777", "Enter"});
  top.line_with({"7779 net-7779", "1 of 11"});
}

TEST_CASE("top without a terminal says so, or prints JSON") {
  Sandbox box;
  box.run(replay("loss = [1.0]", 1));
  CHECK(contains(box.engine({"top"}).err, "needs a terminal"));
  const Json once = box.json({"top"});
  CHECK(once["runs"].pluck("id") == "[1]");
  CHECK(once["devices"].at(0)["name"] == "cpu");
}

}  // namespace engine::test
