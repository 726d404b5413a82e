#pragma once

#include <span>

#include "top/subscription.hpp"

namespace engine::top {

/// A run's loss, or failing that its first metric.
struct Curve {
  std::string metric;
  std::vector<double> epochs;
  std::vector<double> values;
};

/// What `engine top` knows: the devices, and a window on the list of runs, kept up to date.
class Board {
 public:
  Board();

  /// Listens for a moment, and asks for what is out of date. True if anything has changed.
  bool update(Seconds period);

  void move_cursor(int64_t rows);
  void search_for(const std::string& words);
  /// `id` is a run's or a sweep's.
  void act(const std::string& operation, const json::value& id);

  /// The runs that fill that many rows, with the cursor among them.
  std::span<const json::value> visible(int64_t rows);
  /// Null if there is none.
  const json::value& selected() const;
  /// The last epoch's, with those of the epoch under way on top.
  json::object metrics_of(const json::value& run) const;
  /// With the epoch under way.
  Curve curve_of(const json::value& run) const;

  /// Below `colors`. Runs that hold memory keep theirs, and share none while there are enough.
  size_t color_of(int64_t id) const;
  static constexpr size_t colors = 8;

  bool is_connected() const { return subscription_.is_connected(); }
  bool is_loaded() const { return !counts.is_null(); }
  int64_t cursor() const { return cursor_; }

  json::array devices;
  json::array holdings;
  json::value counts;
  int64_t total = 0;
  std::string search;
  std::string devices_problem;
  /// How the last action went.
  std::string notice;
  bool notice_is_error = false;

 private:
  struct Watched {
    RefreshTimer refresh{Seconds(0.5)};
    Curve finished;
    json::object metrics;
    std::vector<std::pair<double, double>> under_way;
  };

  void on_event(const json::value& event);
  void on_page(const json::value& page, int64_t offset);
  void on_holdings(const json::value& all);
  void ask_for_what_is_stale();
  void ask(RefreshTimer& refresh, const char* operation, json::object body, const Subscription::OnResult& on_result);
  void say(const std::string& text, bool is_error);

  Subscription subscription_;
  bool changed_ = true;
  RefreshTimer page_refresh_{Seconds(0.25)};
  RefreshTimer holdings_refresh_{Seconds(0.25)};
  RefreshTimer devices_refresh_{Seconds(1)};
  json::array page_;
  int64_t page_offset_ = 0;
  int64_t cursor_ = 0;
  /// Whether the cursor stays with its run when the list is sorted anew. Not while it is beyond the page.
  bool follows_run_ = false;
  int64_t first_visible_ = 0;
  int64_t rows_ = 1;
  std::map<int64_t, std::shared_ptr<Watched>> watched_;
  std::map<int64_t, size_t> colors_;
};

}  // namespace engine::top
