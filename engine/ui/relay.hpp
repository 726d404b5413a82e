#pragma once

#include <map>

#include "loop/channel.hpp"
#include "text/json.hpp"

namespace engine::ui {

/// Stands between one page and the supervisor. It passes on only the requests that the page has use for, and keeps only
/// the latest event of each run, so a page that has fallen behind costs nothing and catches up at once.
class Relay : public std::enable_shared_from_this<Relay> {
 public:
  /// Throws if there is no supervisor, unless it `may_start` one.
  static Task<std::shared_ptr<Relay>> open(Loop& loop, bool may_start);
  Relay(Loop& loop, Fd socket);

  void from_page(const std::string& message);
  /// Waits for a JSON array of answers and events. Nothing once the relay is closed.
  Task<std::optional<std::string>> for_page();
  void close();

 private:
  static Task<> listen(std::shared_ptr<Relay> self);
  void from_supervisor(std::string_view line);
  static Task<> answer_from_files(std::shared_ptr<Relay> self, json::value asked);
  void answer(const json::object& reply);

  Loop& loop_;
  Channel supervisor_;
  Signal arrived_;
  Alarm next_events_;
  bool events_are_due_ = true;
  bool is_closed_ = false;
  std::vector<std::string> answers_;
  /// By the id of their run or sweep.
  std::map<std::string, std::string> events_;
};

}  // namespace engine::ui
