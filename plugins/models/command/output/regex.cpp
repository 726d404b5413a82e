#include "regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <stdexcept>

namespace command {
namespace {

constexpr uint32_t as_ecmascript = PCRE2_ALT_BSUX | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF;
constexpr size_t largest_stack = size_t{64} << 20U;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

PCRE2_SPTR bytes_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

/// With a stack that is deep enough for a long line.
pcre2_match_context* match_context() {
  static const Owned<pcre2_jit_stack> stack(pcre2_jit_stack_create(32768, largest_stack, nullptr),
                                            pcre2_jit_stack_free);
  static const Owned<pcre2_match_context> context(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  return context.get();
}

}  // namespace

struct Regex::Compiled {
  Owned<pcre2_code> code;
  Owned<pcre2_match_data> found;
};

Regex::Regex(std::string_view pattern) {
  int error = 0;
  size_t offset = 0;
  Owned<pcre2_code> code(pcre2_compile(bytes_of(pattern), pattern.size(), as_ecmascript, &error, &offset, nullptr),
                         pcre2_code_free);
  if (!code) throw std::runtime_error(message_of(error) + ", at character " + std::to_string(offset));
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  Owned<pcre2_match_data> found(pcre2_match_data_create_from_pattern(code.get(), nullptr), pcre2_match_data_free);
  compiled_ = std::make_shared<Compiled>(std::move(code), std::move(found));
}

std::optional<Regex::Match> Regex::search(std::string_view text, size_t from) const {
  if (from > text.size()) return std::nullopt;
  const int spans =
      pcre2_match(compiled_->code.get(), bytes_of(text), text.size(), from, 0, compiled_->found.get(), match_context());
  if (spans == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (spans < 0) throw std::runtime_error(message_of(spans));
  const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(compiled_->found.get());
  Match match{{ends[0], ends[1]}};
  for (size_t group = 1; group < static_cast<size_t>(spans) && !match.group; ++group) {
    if (ends[2 * group] != PCRE2_UNSET) match.group = {ends[2 * group], ends[(2 * group) + 1]};
  }
  return match;
}

bool Regex::has_group() const { return pcre2_get_ovector_count(compiled_->found.get()) > 1; }

}  // namespace command
