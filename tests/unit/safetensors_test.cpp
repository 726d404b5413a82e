#include <catch2/generators/catch_generators.hpp>

#include "checkpoint/shelf.hpp"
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

TEST_CASE("a snapshot stays for as long as a kept checkpoint names it") {
  const Sandbox box;
  Shelf shelf(box.dir());
  for (const char* file : {"snapshot-a", "snapshot-b", "snapshot-c", "mine"}) box.write(file, "");
  shelf.write(1, {"snapshot-a"}, [](SafetensorsWriter&) {});
  shelf.write(1, {}, [](SafetensorsWriter&) {});
  shelf.tidy(2, {"snapshot-b"});
  CHECK((fs::exists(box.dir() / "snapshot-a") && fs::exists(box.dir() / "snapshot-b") &&
         !fs::exists(box.dir() / "snapshot-c")));
  shelf.tidy(1, {});
  CHECK((!fs::exists(box.dir() / "snapshot-a") && fs::exists(box.dir() / "mine")));
}

}  // namespace
}  // namespace engine::test
