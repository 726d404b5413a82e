#include "client.hpp"

#include <algorithm>
#include <array>
#include <boost/interprocess/file_mapping.hpp>
#include <boost/interprocess/mapped_region.hpp>
#include <cstdlib>
#include <engine_sdk/out_of_memory.hpp>
#include <filesystem>
#include <sstream>

namespace command {
namespace {

void pump_or_throw(Process& process) {
  if (process.has_exited()) throw_exit(process);
  process.pump();
}

std::optional<Message> message_in(const std::optional<std::string>& line) {
  if (!line) return std::nullopt;
  const size_t space = line->find(' ');
  return Message{line->substr(0, space), space == std::string::npos ? "" : line->substr(space + 1)};
}

void expect(const Message& message, const std::string& verb) {
  if (message.verb != verb)
    throw std::runtime_error("the program's client said '" + message.verb.substr(0, 50) + "', not '" + verb + "'.");
}

/// Mapped, so that no second copy of it is in memory.
void receive_file(Process& process, const Message& header, const engine_sdk::Writer& writer) {
  namespace ipc = boost::interprocess;
  const size_t space = header.rest.find(' ');
  const std::string path = header.rest.substr(space + 1);
  const size_t size = std::filesystem::file_size(path);
  const auto region = size == 0 ? ipc::mapped_region()
                                : ipc::mapped_region(ipc::file_mapping(path.c_str(), ipc::read_only), ipc::read_only);
  writer.array(header.rest.substr(0, space), ENGINE_DTYPE_U8, std::vector{static_cast<int64_t>(size)},
               size == 0 ? "" : region.get_address(), size);
  process.send("taken\n");
}

void receive_array(Process& process, const Message& header, const engine_sdk::Writer& writer) {
  expect(header, "array");
  std::istringstream words(header.rest);
  uint32_t dtype = 0;
  size_t size = 0;
  size_t rank = 0;
  words >> dtype >> size >> rank;
  if (!words || rank > 64) throw std::runtime_error("the program's client sent an array whose header means nothing.");
  std::vector<int64_t> shape(rank);
  for (int64_t& extent : shape) words >> extent;
  std::string name;
  std::getline(words.ignore(), name);
  for (;; pump_or_throw(process)) {
    if (const auto bytes = process.take_bytes(size)) {
      writer.array(name, dtype, shape, bytes->data(), size);
      return;
    }
  }
}

void send_array(Process& process, const engine_array& array) {
  std::ostringstream header;
  header << "array " << array.dtype << ' ' << array.bytes << ' ' << array.rank;
  for (const int64_t extent : std::span(array.shape, array.rank)) header << ' ' << extent;
  header << ' ' << array.name << '\n';
  process.send(header.str());
  constexpr size_t piece = 1U << 20U;
  const std::string_view bytes(static_cast<const char*>(array.data), array.bytes);
  for (size_t sent = 0; sent < bytes.size(); sent += piece) {
    process.send(bytes.substr(sent, piece));
    while (!process.has_sent_all()) pump_or_throw(process);
  }
}

}  // namespace

std::optional<Message> take_message(Process& process) { return message_in(process.take_message()); }
std::optional<Message> take_note(Process& process) { return message_in(process.take_note()); }

Message await_message(Process& process) {
  for (;; pump_or_throw(process)) {
    if (auto message = take_message(process)) return *message;
  }
}

NamedNumber named_number(const Message& message) {
  return {message.rest.substr(message.rest.find(' ') + 1), std::strtod(message.rest.c_str(), nullptr)};
}

std::string pull_state(Process& process, uint32_t part, const engine_sdk::Writer& writer) {
  process.send("save " + std::to_string(part) + "\n");
  Message message = await_message(process);
  for (; message.verb != "done"; message = await_message(process))
    message.verb == "file" ? receive_file(process, message, writer) : receive_array(process, message, writer);
  return message.rest;
}

void push_state(Process& process, uint32_t part, const std::vector<const engine_array*>& arrays) {
  process.send("load " + std::to_string(part) + "\n");
  for (const engine_array* array : arrays) send_array(process, *array);
  process.send("done\n");
  expect(await_message(process), "done");
}

void throw_exit(const Process& process) {
  const std::string summary = process.exit_summary();
  throw engine_sdk::Error(summary, engine_sdk::mentions_out_of_memory(summary) ? ENGINE_OUT_OF_MEMORY : ENGINE_ERROR);
}

}  // namespace command
