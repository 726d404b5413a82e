#include <fcntl.h>
#include <zlib.h>

#include "support/own_data.hpp"

namespace engine::test {
namespace {

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr const char* memory_cap = "unlimited";
#else
constexpr const char* memory_cap = "400000";
#endif

/// The command, the supervisor that it starts and the workers may each have 400 MB.
class CappedBox : public DataBox {
 public:
  Outcome check(const std::string& file) const {
    return Process({"/bin/sh", "-c", fmt(R"(ulimit -d {} && exec "$0" check "$1")", memory_cap),
                    build_directory() / "bin" / "engine", file},
                   environment, dir())
        .wait();
  }

  void expect_refusal(const std::string& toml, const std::string& words) const {
    const Outcome outcome = check(write("a.toml", toml));
    INFO(words << "\n" << outcome.err.substr(0, 1000));
    CHECK(outcome.status == 2);
    CHECK(bool(contains(outcome.err, words)));
  }

  void expect_refusal_of_data(const std::string& file, const std::string& bytes, const std::string& words) const {
    write(file, bytes);
    expect_refusal(echo(fmt("source = '{}'", split(file, '/').front())), words);
  }
};

std::string repeated(const std::string& text, size_t count) {
  std::string result;
  for (; count > 0; --count) result += text;
  return result;
}

std::string big_endian(uint32_t number) {
  const uint32_t swapped = __builtin_bswap32(number);
  return {reinterpret_cast<const char*>(&swapped), sizeof swapped};
}

std::string npy(const std::string& shape, const std::string& data = "") {
  const std::string header = fmt("{{'descr': '|u1', 'fortran_order': False, 'shape': ({})}}", shape);
  const auto length = static_cast<uint32_t>(header.size());
  return std::string("\x93NUMPY\2\0", 8) + std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
         data;
}

/// One whose header claims that size, and which ends where its pixels should start.
std::string hollow_png(uint32_t side) {
  const std::string header = "IHDR" + big_endian(side) + big_endian(side) + std::string("\10\2\0\0\0", 5);
  const auto crc = static_cast<uint32_t>(::crc32_z(0, reinterpret_cast<const Bytef*>(header.data()), header.size()));
  return "\x89PNG\r\n\x1a\n" + big_endian(13) + header + big_endian(crc) + big_endian(100) + "IDAT";
}

TEST_CASE("an experiment over a limit is refused with its line, in little memory") {
  const CappedBox box;
  box.expect_refusal(repeated(repeated("#", 1023) + "\n", 8193), "a.toml:1: the file is over 8 MiB");
  box.expect_refusal("extends = '/dev/zero'", "over 8 MiB");
  box.expect_refusal("\na = [" + repeated("0,", 4'000'000) + "]", "a.toml:2: there are more than 200000 values");
  box.expect_refusal("\na = [" + repeated("0,", 200'000) + "]", "a.toml:2: there are more than 200000 values");
  box.expect_refusal(repeated("k", 1'000'000) + " = [" + repeated("0,", 100'000) + "]", "a.toml:1: a key, with those");
  box.expect_refusal("a = " + repeated("[", 66) + repeated("]", 66), "a.toml:1: tables nest more than 64 deep");
  box.expect_refusal("a = " + repeated("[", 100'000), "a.toml:1: this is not valid TOML");
  box.expect_refusal(repeated("a = { " + repeated("a.", 60), 69) + "a = 1" + repeated("}", 69),
                     "a.toml:1: tables nest");
  box.expect_refusal("a = { b = '''\n''', c" + repeated(".c", 200'000) + " = 1 }", "a.toml:2: a key has more than 64");
  for (int file = 0; file < 40; ++file) box.write(fmt("{}.toml", file), fmt("extends = '{}.toml'", file + 1));
  box.expect_refusal("extends = '0.toml'", "31.toml:1: extends: more than 32 files");
  fs::create_directory_symlink(".", box.dir() / "here");
  box.expect_refusal("extends = 'here/a.toml'", "leads back to this file");
  CHECK(box.check(box.write("a.toml", "name = '''\n" + repeated(".", 99) + "'''\n" + replay("", 1))).status == 0);
}

TEST_CASE("what TOML 1.0 rejects is refused with its line") {
  const CappedBox box;
  for (const char* line : {"a = 01", "a = 1__0", "a = 9223372036854775808", "a = '\xff'", R"(a = "\ud800")",
                           "a = \"\1\"", "a = 1979-02-30", "a = {b = 1, b = 2}", "a = [1,,]", "[[a]", "[a] b = 1",
                           "= 1", "é = 1", "a = 1 ж", "first = 2", "[first.b]", "a = '''b''''''", "a = 1 # \x7f"}) {
    box.expect_refusal(fmt("first = 1\n{}\n", line), "a.toml:2: ");
  }
}

TEST_CASE("a sweep over a limit is refused without being laid out") {
  const CappedBox box;
  const std::string sweep = replay("", 1) + "[sweep]\n";
  box.expect_refusal(sweep + "trials = 1000001\n[sweep.parameters]\nseed = [1, 2]", "[1, 1000000]");
  box.expect_refusal(sweep + "repeats = 10001", "[1, 10000]");
  box.expect_refusal(sweep +
                         "[sweep.parameters]\nseed = { min = 0, max = 1000000000000 }\n'fit.epochs' = { min = 1, max = "
                         "1000000000000 }",
                     "the grid has more than 1000000 points");
}

TEST_CASE("data over a limit, or whose header lies, is refused in little memory") {
  const CappedBox box;
  box.expect_refusal_of_data("a.csv", "a,b\n1,2\n3,4\n" + repeated(std::string(1000, ','), 30'000),
                             "a.csv:4: a row has more than 100000 cells");
  box.expect_refusal_of_data("a.csv", "a,b\n1,2\n3,\"" + repeated(repeated("x\r\n", 1000), 6000) + "\"\n",
                             "a.csv:3: a cell is over 16 MiB");
  box.expect_refusal_of_data("a.npy", npy("1000000, 1000000"), "promises 1000000000000 bytes");
  box.expect_refusal_of_data("a.npy", npy("4294967296, 4294967296"), "impossible size");
  box.expect_refusal_of_data("a.npy", npy(repeated("1,", 33), "x"), "more than 32 axes");
  box.expect_refusal_of_data("a.npy", npy(repeated(std::string(1000, ','), 30'000)), "header of over 64 KiB");
  box.expect_refusal_of_data("huge/a/1.png", hollow_png(30'000), "claims 30000x30000 pixels");
  box.expect_refusal(DataBox::echo("source = 'synthetic'\nsynthetic = { shape = [100000, 100000] }"), "over 4 GiB");
  for (int file = 0; file < 1001; ++file) open_file(box.dir() / "huge" / fmt("{}.npy", file), O_WRONLY | O_CREAT);
  fs::remove_all(box.dir() / "huge" / "a");
  box.expect_refusal(DataBox::echo("source = 'huge'"), "stack them into one");
}

TEST_CASE("a table with thousands of columns is read") {
  DataBox box;
  std::string header = "y";
  for (int column = 0; column < 20'000; ++column) header += fmt(",gene{}", column);
  box.write("a.csv", header + "\na" + repeated(",1", 20'000) + "\nb" + repeated(",2", 20'000) + "\n");
  CHECK(box.shapes("source = 'a.csv'\ntarget = 'y'")["train.input"] == "[2,20000]");
}

}  // namespace
}  // namespace engine::test
