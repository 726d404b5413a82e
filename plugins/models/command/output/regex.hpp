#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace command {

/// A PCRE2 pattern, over bytes. It takes ECMAScript's spellings too.
class Regex {
 public:
  /// Throws a std::runtime_error that says what is wrong with it.
  explicit Regex(std::string_view pattern);

  struct Span {
    size_t begin = 0;
    size_t end = 0;

    std::string_view in(std::string_view text) const { return text.substr(begin, end - begin); }
  };
  struct Match {
    Span whole;
    std::optional<Span> group;  ///< the first that took part
  };

  /// Throws if it gives up, as with a pattern that backtracks without end.
  std::optional<Match> search(std::string_view text, size_t from = 0) const;
  bool has_group() const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace command
