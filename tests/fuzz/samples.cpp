#define ZLIB_CONST
#include <zlib.h>

#include "checkpoint/safetensors.hpp"
#include "fuzz/parsers.hpp"
#include "protocol/worker_messages.hpp"
#include "text/format.hpp"

namespace engine::fuzz {
namespace {

using namespace std::string_literals;

std::string little_endian(uint64_t number, size_t size) { return {reinterpret_cast<const char*>(&number), size}; }

std::string deflated(const std::string& bytes, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string packed(bytes.size() + 100, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  ::deflate(&stream, Z_FINISH);
  ::deflateEnd(&stream);
  return packed.substr(0, stream.total_out);
}

std::string gzipped(const std::string& bytes) { return deflated(bytes, MAX_WBITS + 16); }

std::string npy(const char* type, const char* shape, const std::string& data, const char* fortran = "False") {
  const std::string header = fmt("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}), }}\n", type, fortran, shape);
  return "\x93NUMPY\1\0"s + little_endian(header.size(), 2) + header + data;
}

std::string zip(const std::map<std::string, std::string>& members, bool packs, bool is_wide) {
  std::string files;
  std::string directory;
  for (const auto& [name, bytes] : members) {
    const std::string stored = packs ? deflated(bytes, -MAX_WBITS) : bytes;
    const std::string extra = is_wide ? "\1\0\10\0"s + little_endian(files.size(), 8) : "";
    const std::string facts =
        "\24\0\0\0"s + little_endian(packs ? Z_DEFLATED : 0, 6) +
        little_endian(::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()), 4) +
        little_endian(stored.size(), 4) + little_endian(bytes.size(), 4) + little_endian(name.size(), 2);
    directory += fmt("PK\1\2\24\3{}{}{}{}{}{}", facts, little_endian(extra.size(), 4), little_endian(0, 8),
                     little_endian(is_wide ? 0xFFFFFFFF : files.size(), 4), name, extra);
    files += fmt("PK\3\4{}{}{}{}", facts, little_endian(0, 2), name, stored);
  }
  const std::string wide_end = "PK\6\6" + little_endian(44, 8) + std::string(12, '\0') +
                               little_endian(members.size(), 8) + little_endian(members.size(), 8) +
                               little_endian(directory.size(), 8) + little_endian(files.size(), 8) + "PK\6\7\0\0\0\0"s +
                               little_endian(files.size() + directory.size(), 8) + little_endian(1, 4);
  return files + directory + (is_wide ? wide_end : "") + "PK\5\6" + little_endian(0, 4) +
         little_endian(members.size(), 2) + little_endian(members.size(), 2) + little_endian(directory.size(), 4) +
         little_endian(files.size(), 6);
}

std::string checkpoint(const fs::path& scratch) {
  const int64_t length = 2;
  SafetensorsWriter writer(scratch / "sample");
  writer.add("a", {sizeof(engine_array), "", ENGINE_DTYPE_I16, 1, &length, "abcd", 4});
  writer.commit({{"format", "pt"}}, true);
  // Without its padding, in which most changes would otherwise fall.
  const std::string whole = read_file(scratch / "sample");
  const std::string header(trim(whole.substr(8, whole.size() - 12)));
  return little_endian(header.size(), 8) + header + "abcd";
}

std::vector<std::string> frames() {
  const EpochRecord epoch{1, 10, Seconds(0.5), {{"loss", 0.25}}};
  const wire::Job job{.environment = {{"HOME", "/"}},
                      .experiment = {{"seed", 1}},
                      .inference = Inference{},
                      .devices = {{"cpu"}},
                      .changes = {{}}};
  const wire::Described described{{.name = "a", .keys = {{.name = "b", .children = {{.name = "c"}}}}}};
  return {wire::to_frame(wire::ToWorker(job)),
          wire::to_frame(wire::ToWorker(wire::Command{1, "set", {{"key", "a"}}})) +
              wire::to_frame(wire::ToWorker(wire::Limit{})),
          wire::to_frame(wire::FromWorker(described)),
          wire::to_frame(wire::FromWorker(wire::Started{{epoch}, {"loss", "min", epoch}, 1})) +
              wire::to_frame(wire::FromWorker(wire::Progress{})),
          wire::to_frame(wire::FromWorker(wire::Ended{.weights_epoch = 1, .shortage = wire::Shortage{}}))};
}

}  // namespace

std::vector<std::string> samples_for(std::string_view parser, const fs::path& scratch) {
  const std::string numbers = npy("<f4", "2, 1", "\0\0\x80\x3f\0\0\0\x40"s);
  const std::string labels = npy("<U1", "2,", "a\0\0\0b\0\0\0"s);
  if (parser == "npy")
    return {numbers, labels, npy(">i2", "2,", "\0\1\0\0"s), npy("|u1", "1, 5, 1, 3", std::string(15, 'x'), "True")};
  if (parser == "npz") {
    return {zip({{"x.npy", numbers}, {"y.npy", labels}}, false, false),
            zip({{"x_train.npy", numbers}, {"x_test.npy", numbers}}, true, true)};
  }
  if (parser == "idx") {
    const std::string images = "\0\0\10\3\0\0\0\1\0\0\0\2\0\0\0\2wxyz"s;
    return {images, gzipped(images), "\0\0\15\1\0\0\0\1\x3f\x80\0\0"s};
  }
  if (parser == "csv") {
    const std::string table = "x,kind,y\n1.5,\"a \"\"b\"\"\",cat\nNA,c,dog\n-2e3,,cat\n";
    return {table, gzipped(table), "\uFEFFsep=;\r\nTitle\r\nx;é;y\r\n1.234,5;Кот;1\r\n# note\r\n2,25;кот;0\r\n",
            "\xFF\xFEx\0\t\0y\0\n\0001\0\t\0002\0"s};
  }
  if (parser == "safetensors") {
    const std::string header =
        R"({"a":{"dtype":"F32","shape":[],"data_offsets":[0,4]},"b":{"dtype":"U8","shape":[1,2],"data_offsets":[4,6]}})";
    return {checkpoint(scratch), little_endian(header.size(), 8) + header + "abcdef"};
  }
  if (parser == "toml") {
    return {
        "name = \"a\\u00e9\" # b\n[model]\nlayers = [{ type = 'dense', units = 0x10 }]\n'a.b'.c = "
        "-1e-3\n[[callbacks]]\nd = '''\n.'''\n"};
  }
  if (parser == "worker") return frames();
  return {
      R"({"id":1,"op":"submit","caller":{"directory":"/a","environment":{"A":"b"},"umask":18},"assignments":["a.b.c=[1]","d.0=x"],)"
      R"("experiments":[{"file":"a","tree":{"a":[{"name":"b"}],"d":[1.5]},"origins":{"a":{"place":"a:1"}}}]})"};
}

}  // namespace engine::fuzz
