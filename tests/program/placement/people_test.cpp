// Several people's supervisors on one machine. Under root they are two Unix users, and otherwise two homes of one.
#include <fcntl.h>
#include <sys/stat.h>

#include <catch2/generators/catch_generators.hpp>
#include <csignal>

#include "os/users.hpp"
#include "support/fake_machine.hpp"

namespace engine::test {
namespace {

bool is_root() { return ::getuid() == 0; }

Words as_user(uid_t user) {
  return {"/usr/bin/env", "setpriv", fmt("--reuid={}", user), fmt("--regid={}", user), "--clear-groups"};
}

class Person : public Sandbox {
 public:
  Person(const Machine& machine, uid_t its_user, const std::string& config)
      : Sandbox(config), user(is_root() ? its_user : ::getuid()) {
    environment["LD_LIBRARY_PATH"] = machine.environment.at("LD_LIBRARY_PATH");
    fs::create_directory_symlink(machine.cards().folder(), home() / "cards");
    environment["ENGINE_SHARED_DIR"] = machine.dir() / "shared";
    environment["XDG_CACHE_HOME"] = environment["HOME"] = dir();
    environment.erase("CUDA_VISIBLE_DEVICES");
    if (!is_root()) return;
    REQUIRE(Process({"/usr/bin/env", "chown", "-R", std::to_string(user), dir().parent_path()}, environment, "/")
                .wait()
                .status == 0);
    // The build and its libraries may be under root's home.
    runs_through = as_user(user);
    runs_through.insert(runs_through.end(), {"--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"});
  }

  std::string name() const { return user_name(user); }
  size_t count(const char* state) const { return json({"ls", "--all", "--state", state}).size(); }
  Json gpu() const { return json({"devices"}).at(1); }
  void once_running(size_t runs) const {
    eventually(fmt("{} of {}'s are running", runs, name()), [&] { return count("running") == runs; });
  }

  uid_t user;
};

struct Lab {
  explicit Lab(const std::vector<uint64_t>& cards, const std::string& mode = "true", const std::string& config = "")
      : machine(cards, mode), ana(machine, 61001, config + many_slots), ben(machine, 61002, config + many_slots) {
    for (size_t card = 0; card < cards.size(); ++card)
      fs::create_directory(machine.cards().folder() / std::to_string(card));
    for (const fs::path& folder :
         {machine.dir().parent_path(), machine.dir(), machine.home(), machine.cards().folder()})
      fs::permissions(folder, fs::perms::all);
    for (const auto& entry : fs::directory_iterator(machine.cards().folder())) fs::permissions(entry, fs::perms::all);
  }
  Lab(const Lab&) = delete;
  Lab& operator=(const Lab&) = delete;
  ~Lab() { ::chmod(machine.home().c_str(), 0700); }

  fs::path shared() const { return machine.dir() / "shared"; }
  void make_folder() const {
    fs::create_directory(shared());
    fs::permissions(shared(), fs::perms::all | fs::perms::sticky_bit);
  }

  static constexpr const char* many_slots =
      "\nstop_grace = '1s'\n[[devices]]\nname = 'cuda:0'\nslots = 8\n[[devices]]\nname = 'cpu'\nslots = 8\n";
  Machine machine;
  Person ana;
  Person ben;
};

/// It reserves that much, and ends when the file `until` is there.
std::string holds(int gibibytes, const std::string& until, const std::string& after = "0s") {
  return gpu_user(fmt("takes = '{}GiB'\nuntil = '{}'\nafter = '{}'", gibibytes - 0.25, until, after)) +
         fmt("[resources]\nmemory = '{}GiB'\nhost_memory = '64MiB'\n", gibibytes);
}

void submit_copies(const Person& person, size_t copies, const std::string& toml) {
  Words words(copies, person.write("copy.toml", toml));
  words.insert(words.begin(), {"run", "--detach"});
  person.json(words);
}

TEST_CASE("people: a hundred runs each that allocate late never overcommit a card") {
  const Lab lab({10});
  for (const Person* person : {&lab.ana, &lab.ben})
    submit_copies(*person, 100,
                  gpu_user("takes = '3GiB'\nafter = '100ms'", "uncounted_gpu_user") + "[resources]\nmemory = '3GiB'");
  json::array all;
  for (const Person* person : {&lab.ana, &lab.ben}) {
    eventually("all have ended", [&] { return person->count("running") + person->count("queued") == 0; });
    const Json runs = person->json({"ls", "--all", "--state", "completed"});
    CHECK(runs.size() == 100);
    CHECK(count_in(runs.pluck("attempts").text(), "1") == 100);
    all.insert(all.end(), runs.raw().as_array().begin(), runs.raw().as_array().end());
  }
  CHECK(most_at_once(Json(all)) == 3);
}

TEST_CASE("people: a reservation counts in full before it is allocated, and once after") {
  Lab lab({10}, GENERATE("true", "foreign_ids"));
  const bool has_allocated = GENERATE(false, true);
  lab.ana.once_at_step(lab.ana.submit(holds(6, "go", has_allocated ? "0s" : "1h")), has_allocated ? 10 : 0);
  eventually("ben sees it", [&] {
    return lab.ben.gpu()["holders"].size() > 0 && lab.ben.gpu()["held_by_others"].number() < 0.5 * gib;
  });
  CHECK(lab.ben.gpu()["holders"].at(0)["owner"].text() == lab.ana.name());
  CHECK(lab.ben.gpu()["holders"].at(0)["bytes"] == 6 * gib);
  lab.ben.write("now", "");
  CHECK(lab.ben.run(holds(4, "now"))["attempts"] == 1);
  const std::string large = lab.ben.submit(holds(5, "now") + "priority = 9");
  const std::string message = lab.ben.once(large, "reason", "waiting_for_memory")["message"].text();
  CHECK(contains(message, lab.ana.name()));
  CHECK(contains(message, "has 6.00 GiB"));
  CHECK(lab.ana.json({"stop", "1", "--force"}).at(0)["attempts"] == 1);
  lab.ben.wait(large);
}

TEST_CASE("people: freed room gathers for the one who has least, until each has half") {
  Lab lab({8});
  for (int id = 1; id <= 12; ++id) lab.ana.submit(holds(1, std::to_string(id)));
  lab.ana.once_running(8);
  for (int id = 1; id <= 4; ++id) lab.ben.submit(holds(2, std::to_string(id)));
  eventually("ana sees that ben waits", [&] { return contains(lab.ana.gpu()["holders"].text(), R"("waiting":true)"); });
  lab.ana.write("1", "");
  lab.ana.wait("1");
  eventually("ana is told",
             [&] { return contains(lab.ana.show("9")["message"].text(), "Room is being kept for " + lab.ben.name()); });
  CHECK(lab.ana.count("running") == 7);
  lab.ana.write("2", "");
  lab.ben.once_running(1);
  for (const char* id : {"3", "4"}) lab.ana.write(id, "");
  lab.ben.once_running(2);
  // Now it is ana who has less.
  lab.ana.write("5", "");
  lab.ana.once_at_step("9");
  CHECK(lab.ana.count("running") == 4);
  CHECK(lab.ben.count("running") == 2);
}

TEST_CASE("people: they take turns at a card that serves one at a time") {
  Lab lab({8}, "exclusive");
  for (int id = 1; id <= 3; ++id) lab.ana.submit(holds(1, std::to_string(id)));
  lab.ana.once_at_step("1", 5);
  const std::string id = lab.ben.submit(holds(1, "go"));
  eventually("ana sees that ben waits", [&] { return contains(lab.ana.gpu()["holders"].text(), R"("waiting":true)"); });
  lab.ana.write("1", "");
  CHECK(lab.ben.once_at_step(id, 5)["attempts"] == 1);
  CHECK(lab.ana.count("queued") == 2);
}

TEST_CASE("people: the end of another's run hides no outside program") {
  Lab lab({24});
  lab.machine.outside_program_takes(0, 10);
  lab.ana.once_at_step(lab.ana.submit(holds(12, "go")), 10);
  const std::string large = lab.ben.submit(holds(20, "never"));
  lab.ben.once(large, "reason", "waiting_for_memory");
  lab.ana.write("go", "");
  lab.ben.once_at_step(lab.ben.submit(holds(12, "never")), 5);
  CHECK(lab.ben.show(large)["attempts"] == 0);
}

TEST_CASE("people: the room that gathers for a large run does not go to its owner's small ones") {
  Lab lab({8});
  for (int id = 1; id <= 12; ++id) lab.ana.submit(holds(1, std::to_string(id)));
  lab.ana.once_running(8);
  const std::string large = lab.ben.submit(holds(3, "never"));
  submit_copies(lab.ben, 6, holds(1, "never"));
  eventually("ana sees that ben waits", [&] { return contains(lab.ana.gpu()["holders"].text(), R"("waiting":true)"); });
  for (const char* id : {"1", "2", "3"}) {
    lab.ana.write(id, "");
    lab.ana.wait(id);
  }
  lab.ben.once_at_step(large);
  CHECK(lab.ben.count("running") == 1);
}

TEST_CASE("people: host memory is shared too, and a run is measured in its owner's share") {
  Lab lab({16});
  const double budget = lab.ana.json({"devices"}).at(0)["budget"].number();
  const std::string half =
      unruly("until = 'go'") + fmt("[resources]\nmemory = {}", static_cast<int64_t>(budget * 0.51));
  lab.ana.once_at_step(lab.ana.submit(half));
  const std::string id = lab.ben.submit(half);
  CHECK(contains(lab.ben.once(id, "reason", "waiting_for_memory")["message"].text(), lab.ana.name()));
  lab.ben.json({"stop", id});
  const std::string measured = lab.ben.submit(gpu_user("takes = '1GiB'\nafter = '1h'"));
  CHECK(lab.ben.once_at_step(measured, 0)["memory"]["reserved"] == 8 * gib);
}

TEST_CASE("people: a reservation lasts as long as its process, whatever becomes of its supervisor") {
  Lab lab({10}, "true", "max_restarts = 0");
  const Json run = lab.ana.once_at_step(lab.ana.submit(holds(6, "never")), 5);
  lab.ana.once(lab.ana.submit(holds(8, "never")), "reason", "waiting_for_memory");
  const int supervisor =
      holder_of_lock(open_file(fs::directory_iterator(lab.shared())->path(), O_RDONLY), 0).value_or(0);
  REQUIRE(supervisor > 0);
  const int signal = GENERATE(SIGKILL, SIGSTOP);
  ::kill(supervisor, signal);
  lab.ben.write("now", "");
  const std::string id = lab.ben.submit(holds(5, "now"));
  eventually("its demand has expired", [&] { return lab.ben.gpu()["holders"].pluck("waiting") == "[false]"; });
  CHECK(lab.ben.show(id)["state"] == "queued");
  CHECK(lab.ben.gpu()["held_by_others"] == 0);
  ::kill(static_cast<int>(run["pid"].integer()), SIGKILL);
  lab.ben.wait(id);
  if (signal == SIGSTOP) ::kill(supervisor, SIGCONT);
}

TEST_CASE("people: only owner, size and time are published, and neither can reach the other's runs") {
  Lab lab({10});
  lab.ana.once_at_step(lab.ana.submit(holds(2, "go"), {"--name", "secret"}), 5);
  lab.machine.outside_program_takes(0, 1);
  for (const auto& entry : fs::directory_iterator(lab.shared())) {
    const Json claim = Json(parse_json(read_file(entry)))["claims"].at(0);
    for (const auto& [key, value] : claim.raw().as_object())
      CHECK((value.is_number() || value.is_bool() || key == "cards"));
    CHECK(!contains(read_file(entry), "secret"));
  }
  const std::string table = lab.ben.engine({"devices"}).out;
  CHECK(contains(table, lab.ana.name()));
  CHECK(contains(table, user_name(::getuid()) + ", outside the engine"));
  CHECK(lab.ben.json({"ls", "--all"}).size() == 0);
  if (!is_root()) return;
  Words cat = as_user(lab.ben.user);
  cat.insert(cat.end(), {"cat", lab.ana.home() / "engine.db"});
  CHECK(Process(cat, lab.ben.environment, "/").wait().status == 1);
  const std::string own = std::exchange(lab.ben.environment["ENGINE_HOME"], lab.ana.home());
  CHECK(lab.ben.engine({"stop", "1"}).status != 0);
  lab.ben.environment["ENGINE_HOME"] = own;
  CHECK(lab.ana.show("1")["state"] == "running");
}

TEST_CASE("people: an administrator sets shares, and the most for one person") {
  Lab lab({8});
  lab.make_folder();
  SECTION("the most") {
    lab.machine.write("shared/shares.toml", "most_gpu_memory = '5GiB'");
    submit_copies(lab.ana, 3, holds(2, "go"));
    lab.ana.once_running(2);
    CHECK(contains(lab.ana.once("3", "reason", "waiting_for_memory")["message"].text(), "allows each person 5.00 GiB"));
    CHECK(contains(lab.ana.run(holds(6, "go"), {}, 1)["message"].text(), "allows each person 5.00 GiB"));
  }
  SECTION("a mistake is shown, and stops nothing") {
    lab.machine.write("shared/shares.toml", "most_gpu_memry = '5GiB'");
    CHECK(contains(lab.ana.engine({"devices"}).out, "Did you mean 'most_gpu_memory'?"));
    lab.ana.run(gpu_user("takes = '6GiB'"));
  }
  SECTION("shares") {
    if (!is_root()) return;
    lab.machine.write("shared/shares.toml", fmt("[shares]\n'{}' = 3", lab.ben.name()));
    for (int id = 1; id <= 8; ++id) lab.ana.submit(holds(2, std::to_string(id)));
    lab.ana.once_running(4);
    submit_copies(lab.ben, 8, holds(2, "never"));
    for (size_t id = 1; id <= 3; ++id) {
      eventually("ben waits", [&] { return contains(lab.ana.gpu()["holders"].text(), R"("waiting":true)"); });
      lab.ana.write(std::to_string(id), "");
      lab.ben.once_running(id);
    }
    lab.ana.write("4", "");
    lab.ana.once_at_step("5");
  }
}

TEST_CASE("people: whatever is in the shared folder, a supervisor says so and goes by the driver") {
  Lab lab({10});
  const fs::path entry = lab.shared() / "other.json";
  const fs::path precious = lab.ana.dir() / lab.ana.write("precious", "kept");
  fs::permissions(precious, fs::perms::all);
  Fd held;
  const auto live_entry = [&](const std::string& text) {
    lab.make_folder();
    held = open_file(entry, O_RDWR | O_CREAT);
    write_all(held.get(), text, "the entry");
    REQUIRE(lock_byte(held, 0));
  };
  std::string said;
  SECTION("a damaged entry") {
    live_entry(
        GENERATE(as<std::string>(), "{\"claims\": [{\"on_card\": -1}]}", "\xff\x1b[2J", std::string(100000, '[')));
    said = "is damaged";
  }
  SECTION("a huge entry") {
    live_entry("");
    REQUIRE(::ftruncate(held.get(), off_t{1} << 36U) == 0);
    said = "is too large";
  }
  SECTION("a stale entry") {
    live_entry(
        R"({"renewed": 1, "claims": [{"ticket": 5, "cards": ["GPU-fake-0"], "on_card": 18446744073709551615}]})");
  }
  SECTION("a pipe") {
    lab.make_folder();
    REQUIRE(::mkfifo(entry.c_str(), 0666) == 0);
    said = "is not a plain file";
  }
  SECTION("a link in place of its own entry") {
    lab.ana.json({"devices"});
    const fs::path own = fs::directory_iterator(lab.shared())->path();
    fs::remove(own);
    GENERATE(true, false) ? fs::create_symlink(precious, own) : fs::create_hard_link(precious, own);
    said = "is not a plain file";
  }
  SECTION("a link in place of the folder") {
    fs::create_directory_symlink(lab.ana.dir() / "elsewhere", lab.shared());
    fs::create_directory(lab.ana.dir() / "elsewhere");
    said = "it is a link or a file";
  }
  SECTION("a folder that it may not write in") {
    fs::create_directory(lab.shared());
    fs::permissions(lab.shared(), fs::perms(0555));
    said = "chmod 1777";
  }
  SECTION("a frozen supervisor that holds the lock") {
    lab.make_folder();
    held = open_file(lab.shared(), O_RDONLY);
    lock(held);
    said = "placed without waiting";
  }
  CHECK(lab.ana.run(gpu_user("takes = '9GiB'"))["attempts"] == 1);
  CHECK(contains(lab.ana.engine({"devices"}).out, said));
  CHECK(read_file(precious) == "kept");
  CHECK((!fs::exists(lab.ana.dir() / "elsewhere") || fs::is_empty(lab.ana.dir() / "elsewhere")));
}

TEST_CASE("people: shared_dir = 'none' keeps out of it") {
  Lab lab({10}, "true", "shared_dir = 'none'");
  lab.ana.run(gpu_user("takes = '1GiB'"));
  CHECK(!fs::exists(lab.shared()));
  CHECK(contains(Sandbox("shared_dir = 'here'").engine({"devices"}).err, "expected a path from /"));
}

}  // namespace
}  // namespace engine::test
