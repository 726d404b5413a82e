#include "os/process.hpp"

#include <sys/wait.h>

#include "support/sandbox.hpp"

namespace engine::test {
namespace {

std::string exit_of(const SpawnOptions& options) {
  int status = 0;
  REQUIRE(::waitpid(spawn(options), &status, 0) > 0);
  return describe_exit(status);
}

TEST_CASE("spawn: a program gets exactly the arguments, environment and descriptors that it is given") {
  const auto printed = [](const Words& words) { return Process(words, {{"A", "x=y"}, {"AB", ""}}, "/").wait().out; };
  CHECK(printed({"/usr/bin/env"}) == "A=x=y\nAB=\n");
  CHECK(printed({"/usr/bin/env", "printf", "[%s]", "", "a b", "\"c\""}) == "[][a b][\"c\"]");
  // The listing itself takes the fourth.
  CHECK(printed({"/bin/ls", "/proc/self/fd"}) == "0\n1\n2\n3\n");
}

TEST_CASE("spawn: a missing program is an error, and a later failure is status 127") {
  Sandbox box;
  const fs::path program = box.dir() / "program";
  CHECK_THROWS_AS(spawn({.arguments = {program}}), std::system_error);
  box.write("program", "#!/no/such/interpreter\n");
  fs::permissions(program, fs::perms::owner_all);
  CHECK(exit_of({.arguments = {program}}) == "exited with status 127");
  CHECK(exit_of({.arguments = {"/bin/true"}, .directory = box.dir() / "missing"}) == "exited with status 127");
}

}  // namespace
}  // namespace engine::test
