#include "fuzz/parsers.hpp"

#include <fcntl.h>

#include "checkpoint/safetensors.hpp"
#include "data/arrays/idx.hpp"
#include "data/source.hpp"
#include "experiment/document.hpp"
#include "experiment/toml_writer.hpp"
#include "protocol/control.hpp"
#include "protocol/worker_messages.hpp"
#include "run/error.hpp"
#include "text/codec.hpp"
#include "text/format.hpp"

namespace engine::fuzz {
namespace {

fs::path as_file(const fs::path& path, std::string_view bytes) {
  // Truncating it would make ext4 wait for the disk.
  fs::remove(path);
  write_all(open_file(path, O_WRONLY | O_CREAT).get(), bytes, path.native());
  return path;
}

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(fmt("it is not so that {}", promise));
}

template <class Refusal, class Work>
bool unless_refused(const Work& work) {
  try {
    work();
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

/// As a run does it, but for committing to the cache.
bool decodes(const fs::path& file, const ReadOptions& reading) {
  return unless_refused<UsageError>([&] {
    const Notify ignore = [](const std::string&) {};
    Decoding decoding(file.parent_path(), "", ignore);
    const auto source = open_source(file, reading, true, ignore);
    const Preprocessing preprocessing = source->learn({}, decoding);
    source->decode(source->has(Part::test) ? Part::test : Part::train, preprocessing, false, decoding);
  });
}

bool idx(std::string_view bytes, const fs::path& scratch) {
  return unless_refused<UsageError>([&] {
    const Notify ignore = [](const std::string&) {};
    Decoding decoding(scratch, "", ignore);
    const RawArray array = read_idx(as_file(scratch / "a.idx", bytes), decoding);
    array.copy_to({"", ENGINE_DTYPE_F32, {array.shape.begin() + 1, array.shape.end()}}, false, decoding);
  });
}

bool csv(std::string_view bytes, const fs::path& scratch) {
  const fs::path file = as_file(scratch / "a.csv", bytes);
  const bool without_header = decodes(file, {.header = 0});
  const bool as_utf16 = decodes(file, {.target = {"y"}, .encoding = "utf-16"});
  return decodes(file, {.target = {"y"}}) || without_header || as_utf16;
}

bool npy(std::string_view bytes, const fs::path& scratch) {
  const fs::path file = as_file(scratch / "a.npy", bytes);
  // As the targets too, which may be text.
  const bool with_target =
      decodes(as_file(scratch / "x.npy", samples_for("npy", scratch).front()), {.target = {"a.npy"}});
  return decodes(file, {}) || with_target;
}

bool npz(std::string_view bytes, const fs::path& scratch) { return decodes(as_file(scratch / "a.npz", bytes), {}); }

bool safetensors(std::string_view bytes, const fs::path& scratch) {
  return unless_refused<DamagedFile>([&] {
    SafetensorsReader reader(as_file(scratch / "a.safetensors", bytes));
    size_t total = 0;
    for (const engine_array* array : reader.arrays_under("")) {
      if (array != nullptr) total += std::string(static_cast<const char*>(array->data), array->bytes).size();
    }
    require(total < bytes.size(), "the arrays fit in the file");
  });
}

bool toml(std::string_view bytes, const fs::path& scratch) {
  Document first;
  if (!unless_refused<UsageError>([&] { first = read_document(as_file(scratch / "a.toml", bytes)); })) return false;
  const std::string written = to_toml(first.tree);
  require(to_toml(read_document(as_file(scratch / "b.toml", written)).tree) == written, "what is written reads back");
  return true;
}

template <class Message>
bool frames(std::string_view bytes) {
  std::string buffer(bytes);
  std::vector<Message> messages;
  const bool is_sound = unless_refused<std::runtime_error>([&] {
    for (Message message; wire::take_frame(buffer, message);) messages.push_back(message);
  });
  for (const Message& message : messages) {
    std::string frame = wire::to_frame(message);
    Message again;
    require(wire::take_frame(frame, again) && frame.empty() && wire::to_frame(again) == wire::to_frame(message),
            "a message reads back");
  }
  return is_sound && !messages.empty() && buffer.empty();
}

bool worker(std::string_view bytes, const fs::path& /*scratch*/) {
  const bool is_to_worker = frames<wire::ToWorker>(bytes);
  return frames<wire::FromWorker>(bytes) || is_to_worker;
}

/// A request, as far as the supervisor takes one without acting on it.
bool control(std::string_view bytes, const fs::path& /*scratch*/) {
  return unless_refused<std::runtime_error>([&] {
    const json::object request = parse_json(bytes).as_object();
    const std::string echo = dump_json(member(request, "id"), JsonStyle::strict);
    require(echo == valid_utf8(echo) && echo.find('\n') == std::string::npos, "a reply is one line of UTF-8");
    decoded<control::Caller>(member(request, "caller"));
    for (Document& document : decoded<std::vector<Document>>(member(request, "experiments"))) {
      for (const auto& assignment : decoded<std::vector<std::string>>(member(request, "assignments")))
        value_at(document.tree, document.assign(assignment, "--set", "/"));
      to_toml(document.tree);
    }
  });
}

}  // namespace

const std::vector<Parser>& parsers() {
  static const std::vector<Parser> all{
      {"idx", idx},   {"csv", csv},       {"npy", npy},        {"npz", npz}, {"safetensors", safetensors},
      {"toml", toml}, {"worker", worker}, {"control", control}};
  return all;
}

}  // namespace engine::fuzz
