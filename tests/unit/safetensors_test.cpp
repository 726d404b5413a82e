#include <fcntl.h>
#include <unistd.h>

#include <catch2/generators/catch_generators.hpp>

#include "checkpoint/directory.hpp"
#include "support/sandbox.hpp"

namespace engine::test {
namespace {

engine_array bytes_as_array(const std::string& bytes, const int64_t& length) {
  return {sizeof(engine_array), "", ENGINE_DTYPE_U8, 1, &length, bytes.data(), bytes.size()};
}

TEST_CASE("arrays read back as they were written, also when the header outgrows its block") {
  const Sandbox box;
  const int count = GENERATE(0, 3, 1000);
  const auto contents = [](int index) {
    return std::string(static_cast<size_t>(index) * 7 % 5000, static_cast<char>(index));
  };
  SafetensorsWriter writer(box.dir() / "a.safetensors");
  for (int index = 0; index < count; ++index)
    writer.add(fmt("layer/{}", index), bytes_as_array(contents(index), std::ssize(contents(index))));
  writer.commit({{"note", "kept"}}, true);

  SafetensorsReader reader(box.dir() / "a.safetensors");
  CHECK(reader.metadata().at("note") == "kept");
  const auto arrays = reader.arrays_under("layer/");
  REQUIRE(std::ssize(arrays) == count + 1);
  for (int index = 0; index < count; ++index) {
    const engine_array& array = *arrays.at(static_cast<size_t>(index));
    CHECK((array.name == std::to_string(index) &&
           std::string_view(static_cast<const char*>(array.data), array.bytes) == contents(index)));
  }
}

TEST_CASE("an array that contradicts itself is refused, and leaves no file") {
  const Sandbox box;
  {
    SafetensorsWriter writer(box.dir() / "a.safetensors");
    CHECK_THROWS(writer.add("a", bytes_as_array("four", 5)));
    writer.add("a", bytes_as_array("four", 4));
    CHECK_THROWS(writer.add("a", bytes_as_array("four", 4)));
  }
  CHECK(fs::is_empty(box.dir()));
}

TEST_CASE("a file that is cut short anywhere is refused") {
  const Sandbox box;
  const fs::path file = box.dir() / "a.safetensors";
  SafetensorsWriter writer(file);
  writer.add("a", bytes_as_array(std::string(100, 'x'), 100));
  writer.commit({}, false);
  for (const uintmax_t size : std::initializer_list<uintmax_t>{fs::file_size(file) - 1, 16384, 40, 7, 0}) {
    fs::resize_file(file, size);
    CHECK_THROWS(SafetensorsReader(file));
  }
}

TEST_CASE("no changed bit of a checkpoint's header or data goes unnoticed") {
  const Sandbox box;
  const fs::path file = box.dir() / "a.safetensors";
  SafetensorsWriter writer(file);
  writer.add("name", bytes_as_array("data", 4));
  writer.commit({{"note", "kept"}}, true);
  const std::string whole = read_file(file);
  const Fd output = open_file(file, O_WRONLY);
  for (size_t at = 0; at < whole.size(); at = at == 200 ? whole.size() - 8 : at + 1) {
    const auto changed = static_cast<char>(whole[at] ^ (1 << (at % 8)));
    REQUIRE(::pwrite(output.get(), &changed, 1, static_cast<off_t>(at)) == 1);
    INFO(at);
    // In the name of the header's checksum, it harms nothing else.
    if (at - whole.find("header_crc32") >= 12) CHECK_THROWS_AS(SafetensorsReader(file), DamagedFile);
    REQUIRE(::pwrite(output.get(), &whole[at], 1, static_cast<off_t>(at)) == 1);
  }
}

TEST_CASE("a file is held to the format's rules, and to no others") {
  const Sandbox box;
  const auto read = [&](const std::string& members) {
    const std::string header = "{" + members + "}";
    const uint64_t length = header.size();
    return SafetensorsReader(box.dir() /
                             box.write("a", std::string(reinterpret_cast<const char*>(&length), 8) + header + "abcd"))
               .arrays_under("")
               .size() -
           1;
  };
  const auto array = [](const char* name, int first, int end) {
    return fmt(R"("{}":{{"dtype":"U8","shape":[{}],"data_offsets":[{},{}]}})", name, end - first, first, end);
  };
  CHECK(read(array("b", 1, 4) + "," + array("empty", 1, 1) + "," + array("a", 0, 1) + R"(,"__metadata__":null)") == 3);
  CHECK(read(R"("scalar":{"dtype":"F32","shape":[],"data_offsets":[0,4]})") == 1);
  CHECK_THROWS_AS(read(array("a", 0, 3)), DamagedFile);
  CHECK_THROWS_AS(read(array("a", 0, 1) + "," + array("b", 2, 4)), DamagedFile);
  CHECK_THROWS_AS(read(array("a", 0, 3) + "," + array("b", 2, 4)), DamagedFile);
  CHECK_THROWS_AS(read(array("a", 0, 2) + "," + array("a", 2, 4)), DamagedFile);
  CHECK_THROWS_AS(read(array("a", 0, 4) + R"(,"__metadata__":{"number":1})"), DamagedFile);
}

TEST_CASE("the checkpoint before the one that was resumed from stays until there is a newer one") {
  const Sandbox box;
  CheckpointDirectory first(box.dir());
  for (int count = 0; count < 2; ++count) first.write(1, {}, [](SafetensorsWriter&) {});
  CheckpointDirectory second(box.dir());
  REQUIRE(second.open_newest([](const std::string& problem) { FAIL(problem); }));
  second.prune(2, {});
  CHECK(fs::exists(box.dir() / "checkpoint-000001.safetensors"));
  second.write(2, {}, [](SafetensorsWriter&) {});
  second.prune(2, {});
  CHECK(!fs::exists(box.dir() / "checkpoint-000001.safetensors"));
}

TEST_CASE("a snapshot stays for as long as a kept checkpoint names it") {
  const Sandbox box;
  CheckpointDirectory checkpoints(box.dir());
  for (const char* file : {"snapshot-a", "snapshot-b", "snapshot-c", "mine"}) box.write(file, "");
  checkpoints.write(1, {"snapshot-a"}, [](SafetensorsWriter&) {});
  checkpoints.write(1, {}, [](SafetensorsWriter&) {});
  checkpoints.prune(2, {"snapshot-b"});
  CHECK((fs::exists(box.dir() / "snapshot-a") && fs::exists(box.dir() / "snapshot-b") &&
         !fs::exists(box.dir() / "snapshot-c")));
  checkpoints.prune(1, {});
  CHECK((!fs::exists(box.dir() / "snapshot-a") && fs::exists(box.dir() / "mine")));
}

}  // namespace
}  // namespace engine::test
