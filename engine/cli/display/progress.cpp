#include "cli/display/progress.hpp"

#include "cli/verb.hpp"
#include "client/describe.hpp"
#include "text/format.hpp"

namespace engine::cli {
namespace {

std::string bar(int64_t done, int64_t total, int64_t width) {
  std::string text;
  for (int64_t cell = 0; cell < width; ++cell) text += total > 0 && cell < done * width / total ? "━" : "─";
  return text;
}

/// " 12/83 ━━━─── 3s 25ms/step", as Keras has it: the time left while it runs, and the time taken at the end.
std::string keras_bar(int64_t batch, int64_t steps, Seconds time, Seconds step_time) {
  const std::string total = steps > 0 ? std::to_string(steps) : "?";
  return fmt("{:>{}}/{} {} {} {}/step", batch, total.size(), total, bar(batch, steps, 20), human(time),
             human(step_time));
}

Seconds step_time_of(const json::value& run) { return Seconds(number_of(member(run, "step_time"))); }

}  // namespace

Progress::Progress(const json::value& submitted, Style style, std::FILE* stream) : style_(style), stream_(stream) {
  for (const auto& id : submitted.at("runs").as_array()) run_ids_.insert(id.as_int64());
  for (const auto& id : submitted.at("sweeps").as_array()) sweeps_[text_of(id)] = nullptr;
}

void Progress::on_event(const json::value& event) {
  const std::string kind = text_at(event, "event");
  if (kind == "sweep") {
    const json::value& sweep = member(event, "sweep");
    if (const auto ours = sweeps_.find(text_at(sweep, "id")); ours != sweeps_.end()) {
      if (text_at(sweep, "state") != "running" && member(ours->second, "state") != member(sweep, "state"))
        say(run_sentence(sweep));
      ours->second = sweep;
    }
    return;
  }
  const json::value& run = member(event, "run");
  const int64_t id = integer_at(run, "id");
  if (kind == "removed" || (!run_ids_.contains(id) && !sweeps_.contains(text_at(run, "sweep")))) return;
  Watched& watched = active_[id];
  watched.run = run;
  if (member(event, "metrics").is_object()) {
    watched.metrics = member(event, "metrics");
    watched.validating = member(event, "validating") == json::value(true);
  }
  if (kind == "notice") say(fmt("{}: {}: {}", run_title(run), text_at(event, "kind"), text_at(event, "message")));
  if (kind == "epoch") on_epoch(watched, member(event, "epoch"));
  on_state(watched);
  if (const std::string state = text_at(run, "state"); state != "queued" && state != "running") active_.erase(id);
}

void Progress::on_state(Watched& watched) {
  const json::value& run = watched.run;
  const std::string state = text_at(run, "state");
  const std::string reason = text_at(run, "reason");
  // Ordinary queueing is not worth a line.
  const bool is_routine =
      state == "queued" && (reason.empty() || (integer_at(run, "attempts") == 0 &&
                                               (style_ != Style::plain || !member(run, "sweep").is_null())));
  if (is_routine || (state == "running" && style_ == Style::line_a_run)) return;
  const std::string said = fmt("{} {}", state, integer_at(run, "attempts"));
  if (std::exchange(watched.last_said, said) == said) return;
  const std::string params = state == "running" ? trial_text(run) : "";
  say(std::string(trim(run_sentence(run) + " " + params)));
}

void Progress::show_heading(Watched& watched, int64_t epoch) {
  if (text_at(watched.run, "kind") != "fit") return;
  if (std::exchange(watched.heading_shown, epoch) != epoch) say("Epoch " + epoch_text(epoch, watched.run));
}

void Progress::on_epoch(Watched& watched, const json::value& epoch) {
  const json::value& run = watched.run;
  const Seconds taken(number_of(member(epoch, "seconds")));
  watched.metrics = json::object();
  watched.validating = false;
  if (style_ != Style::keras && text_at(run, "kind") != "fit") {
    if (text_at(run, "kind") == "evaluate") say(fmt("{}: {}{}", run_title(run), human(taken), metrics_text(epoch)));
  } else if (style_ == Style::plain) {
    say(fmt("{}: epoch {} - {}{}", run_title(run), epoch_text(integer_at(epoch, "epoch"), run), human(taken),
            metrics_text(epoch)));
  } else if (style_ == Style::keras) {
    const int64_t steps = integer_at(run, "steps_per_epoch");
    show_heading(watched, integer_at(epoch, "epoch"));
    say(keras_bar(steps, steps, taken, steps > 0 ? taken / steps : step_time_of(run)) + metrics_text(epoch));
  }
}

std::string Progress::live_line(const Watched& watched, size_t title_width) const {
  const json::value& run = watched.run;
  const std::string title = cut_to_width(run_title(run), title_width);
  const std::string padded = title + std::string(title_width - display_width(title), ' ');
  if (text_at(run, "state") != "running") return fmt("{}  queued  {}", padded, text_at(run, "message"));

  const int64_t batch = integer_at(run, "batch");
  const int64_t steps = integer_at(run, "steps_per_epoch");
  const std::string validating = watched.validating ? " - validating" : "";
  if (style_ == Style::keras) {
    if (batch == 0) return "";
    return keras_bar(batch, steps, step_time_of(run) * std::max<int64_t>(steps - batch, 0), step_time_of(run)) +
           metrics_text(watched.metrics) + validating;
  }
  const std::string epoch = epoch_text(std::min(integer_at(run, "epoch") + 1, integer_at(run, "epochs")), run);
  return fmt("{}  {:<6}  {:>5} {} {:>6}{}", padded, joined(member(run, "devices")), epoch,
             bar(std::lround(1000 * share_done(run).value_or(0)), 1000, 12), time_left(run),
             metrics_text(watched.metrics.as_object().empty() ? member(run, "metrics") : watched.metrics));
}

void Progress::say(const std::string& line) {
  erase();
  print_line(line, stream_);
}

void Progress::erase() {
  if (lines_drawn_ > 0) std::fputs(fmt("\r\x1b[{}A\x1b[J", std::exchange(lines_drawn_, 0)).c_str(), stream_);
}

void Progress::redraw() {
  if (style_ == Style::plain) return;
  size_t title_width = 0;
  for (auto& [id, watched] : active_) {
    title_width = std::clamp<size_t>(display_width(run_title(watched.run)), title_width, 24);
    if (style_ == Style::keras && integer_at(watched.run, "batch") > 0)
      show_heading(watched, integer_at(watched.run, "epoch") + 1);
  }
  std::vector<std::string> lines;
  for (const char* state : {"running", "queued"}) {
    for (const auto& [id, watched] : active_) {
      if (text_at(watched.run, "state") == state) lines.push_back(live_line(watched, title_width));
    }
  }
  for (const auto& [id, sweep] : sweeps_) {
    if (text_at(sweep, "state") == "running") lines.push_back(fmt("{}: {}", run_title(sweep), trials_text(sweep)));
  }
  std::erase(lines, "");

  const TerminalSize size = terminal_size();
  if (lines.size() >= size.rows) {
    const size_t hidden = lines.size() - (size.rows - 2);
    lines.resize(size.rows - 2);
    lines.push_back(fmt("and {} more", hidden));
  }
  erase();
  for (const auto& line : lines) std::fputs((cut_to_width(printable(line), size.columns - 1) + "\n").c_str(), stream_);
  lines_drawn_ = lines.size();
  std::fflush(stream_);
}

}  // namespace engine::cli
