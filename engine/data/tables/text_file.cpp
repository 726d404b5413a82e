#include "data/tables/text_file.hpp"

#include <iconv.h>

#include "data/error.hpp"
#include "data/gzip.hpp"
#include "text/format.hpp"

namespace engine {
namespace {

constexpr const char* common_encodings =
    R"("utf-16" for Excel's Unicode text, "cp1252" for Western European Windows, "cp1251" for Russian, "cp949" for )"
    "Korean";

void convert(std::string_view bytes, const std::string& encoding, const fs::path& path, const Sink& sink) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) {
    throw DataError("data.encoding", fmt(R"(there is no encoding '{}'. Give its standard name: "utf-8", {}.)", encoding,
                                         common_encodings));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string chunk(size_t{1} << 16U, '\0');
  char* in = const_cast<char*>(bytes.data());
  size_t left = bytes.size();
  int64_t line = 1;
  for (bool is_last = false; !is_last;) {
    // A last call with no input gives the letter that some encodings hold back in case an accent follows.
    is_last = left == 0;
    char* out = chunk.data();
    size_t room = chunk.size();
    const int error = iconv(opened, is_last ? nullptr : &in, &left, &out, &room) == SIZE_MAX ? errno : 0;
    const std::string_view text(chunk.data(), out);
    // UTF-16 can pass for any other encoding, but for its zero bytes.
    const size_t zero = text.find('\0');
    line += std::ranges::count(text.substr(0, zero), '\n');
    if (error == EILSEQ || error == EINVAL || zero != std::string_view::npos) {
      const char* problem = zero != std::string_view::npos ? "holds a zero byte, so it is"
                            : error == EINVAL              ? "is cut short, or"
                                                           : "is";
      throw UsageError(fmt("{}:{}: this {} not text in {}. Save it as UTF-8, or set data.encoding: {}.", path.string(),
                           line, problem, encoding, common_encodings));
    }
    sink(text);
  }
}

MappedFile unzipped(const fs::path& path, const Decoding& decoding) {
  MappedFile file(path);
  if (!file.bytes().starts_with("\x1F\x8B")) return file;
  return decoding.scratch([&](const Sink& sink) { Unzipper(path).read_rest(sink); });
}

}  // namespace

MappedFile map_as_utf8(const fs::path& path, const std::string& encoding, const Decoding& decoding) {
  MappedFile file = unzipped(path, decoding);
  const std::string_view bytes = file.bytes();
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    throw UsageError(fmt("{} is a workbook or an archive, whatever its name says. Save it as CSV.", path.string()));
  if (encoding.empty() || lowercase(encoding) == "utf-8") {
    // Converting is slow, and serves only to say what is wrong.
    if (std::min(end_of_utf8(bytes), bytes.find('\0')) < bytes.size())
      convert(bytes, "UTF-8", path, [](std::string_view) {});
    return file;
  }
  // Most encodings would take it without complaint, and garble it.
  if (bytes.starts_with("\uFEFF")) {
    throw UsageError(
        fmt(R"({0}:1: this is marked as UTF-8, and not {1}. Set data.encoding = "utf-8", or save it as {1}.)",
            path.string(), encoding));
  }
  return decoding.scratch([&](const Sink& sink) { convert(bytes, encoding, path, sink); });
}

}  // namespace engine
