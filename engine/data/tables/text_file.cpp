#include "data/tables/text_file.hpp"

#include "data/error.hpp"
#include "data/gzip.hpp"
#include "text/format.hpp"

// The C library's. In a conda environment, <iconv.h> leads to another library that would have to be installed too.
extern "C" {
void* iconv_open(const char* to, const char* from);
size_t iconv(void* converter, char** in, size_t* in_left, char** out, size_t* out_left);
int iconv_close(void* converter);
}

namespace engine {
namespace {

void convert(std::string_view bytes, const std::string& encoding, const fs::path& path, const Sink& sink) {
  void* opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    throw DataError("data.encoding", fmt("there is no encoding '{}'. `iconv --list` names them.", encoding));
  const std::unique_ptr<void, decltype(&iconv_close)> converter(opened, iconv_close);
  std::string chunk(size_t{1} << 16U, '\0');
  char* in = const_cast<char*>(bytes.data());
  int64_t line = 1;
  for (size_t left = bytes.size(); left > 0;) {
    char* out = chunk.data();
    size_t room = chunk.size();
    const bool failed = iconv(converter.get(), &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG;
    const bool ends_too_soon = failed && errno == EINVAL;
    const std::string_view text(chunk.data(), out);
    if (text.find('\0') != std::string_view::npos) {
      throw UsageError(fmt(R"({} holds zero bytes, so it is not text in {}. Save it as CSV in UTF-8 or, if it is )"
                           R"(UTF-16, set data.encoding = "utf-16le".)",
                           path.string(), encoding));
    }
    line += std::ranges::count(text, '\n');
    if (ends_too_soon) throw UsageError(fmt("{} is cut short, in the middle of a character.", path.string()));
    if (failed) {
      throw UsageError(fmt(R"({}:{}: this is not text in {}. Save it as UTF-8, or set data.encoding: "cp1252" for )"
                           R"(Western European Windows, "cp1251" for Russian, "cp949" for Korean.)",
                           path.string(), line, encoding));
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

MappedFile map_as_utf8(const fs::path& path, std::string encoding, const Decoding& decoding) {
  MappedFile file = unzipped(path, decoding);
  const std::string_view bytes = file.bytes();
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\xD0\xCF\x11\xE0"))
    throw UsageError(fmt("{} is a workbook or an archive, whatever its name says. Save it as CSV.", path.string()));
  if (encoding.empty() || bytes.starts_with("\xEF\xBB\xBF")) encoding = "UTF-8";
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) encoding = "UTF-16";
  if (encoding != "UTF-8") return decoding.scratch([&](const Sink& sink) { convert(bytes, encoding, path, sink); });
  convert(bytes, encoding, path, [](std::string_view) {});
  return file;
}

}  // namespace engine
