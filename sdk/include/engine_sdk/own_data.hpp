#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <engine_sdk/host.hpp>
#include <exception>

// For a model that reads its own data.
namespace engine_sdk {

using Texts = std::vector<std::string>;

namespace detail {

inline std::vector<const char*> pointers_to(const Texts& texts) {
  std::vector<const char*> pointers(texts.size() + 1, nullptr);
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace detail

/// The host's side of the ABI's own_data extension. abi.h documents each service.
class DataServices {
 public:
  explicit DataServices(Host host)
      : host_(host.get()),
        services_(static_cast<const engine_own_data_services*>(host_->extension(host_, ENGINE_EXTENSION_OWN_DATA, 1))) {
    if (services_ == nullptr) throw Error("it reads its own data, and needs a later engine for that");
  }

  std::optional<std::string> given() const {
    const char* path = services_->given(host_);
    return path != nullptr ? std::optional<std::string>(path) : std::nullopt;
  }

  void depend_on(const std::string& name, const Texts& files) const {
    throw_if_failed(services_->depend_on(host_, name.c_str(), detail::pointers_to(files).data()));
  }

  void count_rows(const char* split, int64_t rows) const { throw_if_failed(services_->count_rows(host_, split, rows)); }

  /// The texts may hold any byte but zero.
  void keep(const char* name, const Texts& texts) const {
    if (std::ranges::any_of(texts, [](const std::string& text) { return text.find('\0') != std::string::npos; }))
      throw Error(std::string("keep(\"") + name +
                  "\") was given a zero byte, which it cannot hold. Keep such bytes as numbers.");
    throw_if_failed(services_->keep(host_, name, detail::pointers_to(texts).data()));
  }
  std::optional<Texts> kept(const char* name) const { return copied(services_->kept(host_, name)); }
  std::optional<Texts> inherited(const char* name) const { return copied(services_->inherited(host_, name)); }

  /// Any thread. Calls `take(const engine_array&)` with the image, whose pixels live until that returns.
  template <class Take>
  void read_image(const std::string& path, bool pixels, Take take) const {
    struct Call {
      Take& take;
      std::exception_ptr failure;
    } call{take, nullptr};
    const engine_writer writer{sizeof(engine_writer), &call, [](void* context, const engine_array* image) noexcept {
                                 auto& self = *static_cast<Call*>(context);
                                 try {
                                   self.take(*image);
                                 } catch (...) {
                                   self.failure = std::current_exception();
                                 }
                                 return engine_status{ENGINE_OK};
                               }};
    if (const char* problem = services_->read_image(path.c_str(), pixels ? 1 : 0, &writer))
      throw Error(problem, ENGINE_INVALID, "data");
    if (call.failure) std::rethrow_exception(call.failure);
  }

 private:
  static std::optional<Texts> copied(const char* const* list) {
    if (list == nullptr) return std::nullopt;
    Texts texts;
    for (; *list != nullptr; ++list) texts.emplace_back(*list);
    return texts;
  }

  const engine_host* host_;
  const engine_own_data_services* services_;
};

/// The lines of a .csv file of predictions.
class LineSink {
 public:
  explicit LineSink(const engine_line_sink* sink) : sink_(sink) {}
  void put(const Texts& cells) const { sink_->put(sink_->context, detail::pointers_to(cells).data()); }

  /// The shortest text that reads back as that number.
  static std::string cell(float number) {
    std::array<char, 24> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
  }

 private:
  const engine_line_sink* sink_;
};

}  // namespace engine_sdk
