#include <fcntl.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <list>
#include <random>
#include <set>
#include <thread>

#include "os/socket.hpp"
#include "store/sqlite.hpp"
#include "support/experiments.hpp"

// The supervisor and its ENGINE_HOME: who may have it, and who may reach it.
namespace engine::test {
namespace {

std::string program() { return build_directory() / "bin" / "engine"; }
std::string other_machine() { return build_directory() / "tests" / "other_machine.so"; }
std::string complaint(const Sandbox& box, const Words& words) { return box.json(words, 1)["error"]["message"].text(); }

void once_listening(const Process& server) {
  eventually("it listens", [&] { return contains(server.output_so_far(), "Listening"); });
}

TEST_CASE("32 clients that start on a new home at once share one supervisor, which leaves when idle") {
  Sandbox box;
  fs::remove_all(box.home());
  box.write("a.toml", replay("", 1));
  std::list<Process> clients;
  for (int count = 0; count < 32; ++count)
    clients.emplace_back(Words{program(), "run", "a.toml", "--json"}, box.environment, box.dir());
  std::set<int64_t> ids;
  for (Process& client : clients) ids.insert(client.wait().json().at(0)["id"].integer());
  CHECK(ids.size() == 32);
  CHECK(box.json({"ls", "--all", "--state", "completed"}).size() == 32);

  box.write(box.home() / "config.toml", "idle_exit = '0.1s'");
  box.json({"devices"});
  eventually("it has left", [&] { return !fs::exists(box.home() / "control.sock"); });
}

TEST_CASE("a client that arrives as the supervisor idles out is served") {
  Sandbox box("idle_exit = '0s'");
  box.write("a.toml", replay("", 1));
  std::mt19937 random(GENERATE(1));
  for (int round = 1; round <= 40; ++round) {
    CHECK(box.json({"run", "a.toml"}).at(0)["id"] == round);
    // To land anywhere in its leaving; nothing is waited for.
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
  }
}

TEST_CASE("a stale socket and claim are replaced") {
  Sandbox box("max_restarts = 0");
  box.run(replay("", 1));
  const int dead = box.supervisor_pid();
  ::kill(dead, SIGKILL);
  eventually("it is dead", [&] { return !is_alive(dead); });
  CHECK(fs::exists(box.home() / "control.sock"));
  CHECK(box.json({"ls"}).size() == 1);
}

TEST_CASE("a home may be far longer than a socket's address, and one too long for SQLite is refused") {
  Sandbox box;
  const fs::path deep = box.dir() / std::string(200, 'a') / std::string(200, 'b');
  box.environment["ENGINE_HOME"] = deep / std::string(200, 'c');
  CHECK(contains(complaint(box, {"ls"}), "480 bytes"));
  box.environment["ENGINE_HOME"] = deep;
  CHECK(box.run(replay("", 1))["state"] == "completed");
}

TEST_CASE("a supervisor of another version is asked nothing but to shut down") {
  Sandbox box;
  const Fd listener = listen_at(box.home() / "control.sock");
  const auto talk = [&](const char* verb) {
    Process client = box.start({verb});
    std::string heard;
    {
      const Fd socket(::accept(listener.get(), nullptr, nullptr));
      write_all(socket.get(), "{\"event\": \"hello\", \"protocol\": 99}\n", "the socket");
      read_some(socket.get(), heard);
    }
    return std::pair(heard, client.wait().err);
  };
  const auto [heard, said] = talk("ls");
  CHECK(heard.empty());
  CHECK(contains(said, "`engine shutdown`"));
  CHECK(contains(talk("shutdown").first, "shutdown"));
  fs::remove(box.home() / "control.sock");
}

TEST_CASE("a home that an older supervisor is serving is not migrated, and that supervisor is given no new work") {
  Sandbox box;
  const fs::path database = box.home() / box.write(box.home() / "engine.db", "");
  Sqlite(database).script(read_file(source_directory() / "tests/compat/release2/engine.sql"));
  const std::string stored = read_file(database);
  const Fd lock_file = open_file(box.home() / "supervisor.lock", O_RDWR | O_CREAT);
  lock(lock_file);
  const Fd listener = listen_at(box.home() / "control.sock");
  const auto talk = [&](const Words& words) {
    Process client = box.start(words);
    const Fd socket(::accept(listener.get(), nullptr, nullptr));
    // It may have left already.
    const std::string hello = "{\"event\": \"hello\", \"protocol\": 1, \"version\": \"0.1.0\"}\n";
    ::send(socket.get(), hello.data(), hello.size(), MSG_NOSIGNAL);
    return client.wait().err;
  };
  CHECK(contains(talk({"run", box.write("a.toml", endless())}), "is served by an older engine, and is left as it is"));
  CHECK(contains(talk({"serve"}), "has a supervisor already"));
  CHECK(read_file(database) == stored);
  fs::remove(box.home() / "control.sock");
}

TEST_CASE("a client that never reads holds up nobody, and is soon not read either") {
  Sandbox box;
  const std::string id = box.submit(endless(1));
  const Fd deaf = connect_to(box.home() / "control.sock");
  write_all(deaf.get(), "{\"op\": \"subscribe\"}\n", "the socket");
  ::fcntl(deaf.get(), F_SETFL, O_NONBLOCK);
  const std::string request = "{\"op\": \"ls\"}\n";
  size_t sent = 0;
  eventually("a round of other work has let no more through", [&] {
    const size_t before = sent;
    while (sent < 100'000 && ::write(deaf.get(), request.data(), request.size()) > 0) ++sent;
    box.once_at_step(id, box.show(id)["step"].integer() + 20);
    return sent == before;
  });
  CHECK(sent < 100'000);
  CHECK(box.json({"stop", id}).at(0)["state"] == "stopped");
}

TEST_CASE("with few file descriptors, runs take turns, and with too few the supervisor says so") {
  Sandbox box("[[devices]]\nname = 'cpu'\nslots = 100\n");
  const auto under_limit = [&](int limit, Words words) {
    words.insert(words.begin(), {"/bin/sh", "-c", fmt(R"(ulimit -n {} && exec "$0" "$@")", limit), program()});
    return Process(words, box.environment, box.dir()).wait();
  };
  CHECK(contains(under_limit(20, {"ls"}).err, "ulimit -Hn"));
  fs::remove(box.home() / "supervisor.log");

  Words words(60, box.write("a.toml", unruly("until = 'go'") + "[resources]\nmemory = '50MiB'"));
  words.insert(words.begin(), {"run", "--detach"});
  REQUIRE(under_limit(64, words).status == 0);
  eventually("one says why it waits", [&] { return contains(box.show("60")["message"].text(), "ulimit"); });
  box.write("go", "");
  std::list<Process> waiters;
  for (int id = 1; id <= 60; ++id)
    waiters.emplace_back(Words{program(), "wait", std::to_string(id)}, box.environment, box.dir());
  for (Process& waiter : waiters) CHECK(waiter.wait().status == 0);
}

TEST_CASE("a second machine is refused a home that is in use, and takes it once its supervisor is gone") {
  Sandbox box("max_restarts = 0");
  const std::string id = box.submit(endless());
  box.once_at_step(id);
  const int first = box.supervisor_pid();
  const Environment here = box.environment;
  box.environment["LD_PRELOAD"] = other_machine();
  for (const char* verb : {"ls", "serve"})
    CHECK(contains(complaint(box, {verb}), fmt("as process {}. Give this command on", first)));

  ::kill(first, SIGKILL);
  eventually("it is dead", [&] { return !is_alive(first); });
  CHECK(contains(complaint(box, {"ls"}), "If that supervisor is dead"));
  fs::last_write_time(box.home() / "supervisor.json", fs::file_time_type::clock::now() - std::chrono::minutes(6));
  Process second = box.start({"serve"});
  once_listening(second);
  CHECK(box.show(id)["state"] == "paused");
  box.environment = here;
  CHECK(contains(complaint(box, {"ls"}), "is on login2"));
  second.signal(SIGTERM);
  CHECK(second.wait().status == 0);
  CHECK(box.show(id)["state"] == "paused");
}

TEST_CASE("on a network file system the database uses no shared memory") {
  Sandbox box;
  box.environment["LD_PRELOAD"] = other_machine();
  const Process server = box.start({"serve"});
  once_listening(server);
  box.run(replay("", 1));
  CHECK(fs::exists(box.home() / "engine.db-wal"));
  CHECK(!fs::exists(box.home() / "engine.db-shm"));
  box.json({"shutdown"});
}

TEST_CASE("a supervisor whose home is taken or deleted leaves, and its runs save") {
  Sandbox box;
  const Json run = box.once_at_step(box.submit(endless()));
  const int supervisor = box.supervisor_pid();
  if (GENERATE(true, false)) {
    box.write(box.home() / "supervisor.json", "{}");
  } else {
    fs::remove_all(box.home());
  }
  eventually("both have left", [&] { return !is_alive(supervisor) && !is_alive(run["pid"].integer()); });
  CHECK(fs::exists(folder_of(run) / "weights.safetensors"));
}

TEST_CASE("a clock that is changed ends nothing, delays nothing, and puts no end before its start") {
  Sandbox box;
  const int64_t jump = GENERATE(-86400 * 365, 86400 * 365);
  box.environment["LD_PRELOAD"] = other_machine();
  box.environment["CLOCK_OFFSET"] = box.dir() / "offset";
  const Process server = box.start({"serve"});
  once_listening(server);
  const std::string sweep = box.submit(unruly("until = 'go'") + callback("time_limit", "limit = '1h'") +
                                       "[sweep]\ntime = '1h'\nmax_parallel = 1\n[sweep.parameters]\nseed = [1, 2]");
  eventually("it has a trial", [&] { return box.json({"ls"}).size() > 0; });
  box.once_at_step("1");
  box.write("offset", std::to_string(jump));
  box.once_at_step("1", box.show("1")["step"].integer() + 50);
  box.write("go", "");
  const Json runs = box.json({"wait", sweep});
  CHECK(runs.pluck("reason") == R"(["finished","finished"])");
  CHECK(runs.at(0)["seconds"].number() < 3600);
  CHECK(runs.at(0)["ended_at"].number() >= runs.at(0)["started_at"].number());
  box.json({"shutdown"});
}

/// What `attempt` gives in a process that is another user's.
bool as_another_user(const std::function<bool()>& attempt) {
  constexpr uid_t nobody = 65534;
  const pid_t child = ::fork();
  if (child == 0) {
    if (::setgroups(0, nullptr) != 0 || ::setgid(nobody) != 0 || ::setuid(nobody) != 0) ::_exit(2);
    try {
      ::_exit(attempt() ? 0 : 1);
    } catch (const std::system_error&) {
      ::_exit(1);
    }
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  REQUIRE(WEXITSTATUS(status) != 2);
  return status == 0;
}

TEST_CASE("decoded data is private, whatever the umask") {
  Sandbox box;
  box.environment["XDG_CACHE_HOME"] = box.dir() / "cache";
  const mode_t before = ::umask(0);
  box.json({"check", box.write("a.toml",
                               "[model]\nplugin = 'echo'\n[data]\nsource = 'synthetic'\nsynthetic = { shape = [2] }")});
  ::umask(before);
  const fs::directory_iterator entry(box.dir() / "cache" / "engine" / "decoded");
  CHECK(entry->status().permissions() == fs::perms::owner_all);
}

TEST_CASE("another user can neither read a home nor connect to its supervisor") {
  Sandbox box;
  const Process server = box.start({"serve"});
  once_listening(server);
  box.run(replay("", 1));
  const auto others = fs::perms::group_all | fs::perms::others_all;
  CHECK((fs::status(box.home()).permissions() & others) == fs::perms::none);
  for (const auto& entry : fs::recursive_directory_iterator(box.home())) {
    if (entry.path().filename() != "config.toml") CHECK((entry.status().permissions() & others) == fs::perms::none);
  }
  // Only root can act as someone else.
  if (::geteuid() == 0) {
    const auto is_greeted = [&] {
      std::string hello;
      return read_some(connect_to(box.home() / "control.sock").get(), hello);
    };
    fs::permissions(box.home().parent_path(), fs::perms::all);
    CHECK(as_another_user([&] { return fs::exists(box.dir() / "experiment1.toml"); }));
    CHECK(!as_another_user([&] { return !read_file(box.home() / "engine.db").empty(); }));
    CHECK(!as_another_user(is_greeted));
    // Even if its owner has opened it up.
    for (const auto& path : {box.home(), box.home() / "control.sock"}) fs::permissions(path, fs::perms::all);
    CHECK(as_another_user([&] { return static_cast<bool>(connect_to(box.home() / "control.sock")); }));
    CHECK(!as_another_user(is_greeted));
  }
  box.json({"shutdown"});
}

}  // namespace
}  // namespace engine::test
