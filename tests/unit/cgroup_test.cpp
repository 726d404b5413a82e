#include <catch2/generators/catch_generators.hpp>

#include "os/resources.hpp"
#include "support/sandbox.hpp"

namespace engine::test {
namespace {

TEST_CASE("in a container, what is available is its limit less what it uses beside the page cache") {
  const Sandbox box;
  if (GENERATE(1, 2) == 2) {
    box.write("memory.max", "8000\n");
    box.write("memory.current", "7000\n");
    box.write("memory.stat", "anon 3500\nfile 3500\nshmem 1500\ninactive_file 1500\nactive_file 500\n");
  } else {
    box.write("memory.limit_in_bytes", "8000\n");
    box.write("memory.usage_in_bytes", "7000\n");
    box.write("memory.stat", "inactive_file 1\ntotal_inactive_file 1500\ntotal_active_file 500\n");
  }
  const HostMemory roomy = within_cgroups({64000, 50000}, {box.dir(), box.dir() / "unlimited"});
  CHECK(roomy.total == 8000);
  CHECK(roomy.available == 3000);
  CHECK(within_cgroups({64000, 1000}, {box.dir()}).available == 1000);
}

}  // namespace
}  // namespace engine::test
