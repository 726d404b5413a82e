#include "worker/abi/chain.hpp"

#include "text/format.hpp"
#include "worker/abi/state_io.hpp"
#include "worker/abi/values.hpp"

namespace engine {
namespace {

std::string state_prefix(const std::string& name) { return fmt("callbacks/{}/", name); }

}  // namespace

Chain::Chain(const wire::Job& job, Host& host, SupervisorChannel& channel) : host_(host), channel_(channel) {
  const auto add = [&](const json::value& options, const std::string& key_path) {
    if (member(options, "enabled") == json::value(false)) return;
    const std::string plugin = text_of(member(options, "plugin"));
    // terminate_on_nan must run before any callback that saves.
    const auto place = plugin == "terminate_on_nan" ? members_.begin() + 1 : members_.end();
    members_.insert(place, {text_of(member(options, "name")), key_path, &options,
                            Library::load(job.plugin_files.at(plugin)).callback});
  };
  add(control_options_, "");
  const json::array& listed = member(host.experiment(), "callbacks").as_array();
  for (size_t index = 0; index < listed.size(); ++index) add(listed[index], fmt("callbacks.{}", index));
}

bool Chain::guards_against_nan() const {
  return members_.size() > 1 && engine::member(*members_[1].options, "plugin") == "terminate_on_nan";
}

void Chain::check() {
  for (const Member& member : members_) {
    if (member.hooks.check != nullptr)
      enter(member, [&] { return member.hooks.check(host_.abi(), to_abi(member.options)); });
  }
}

void Chain::create() {
  for (Member& member : members_) {
    enter(member, [&] { return member.hooks.create(host_.abi(), to_abi(member.options), &member.self); });
    member.created = true;
  }
}

std::string Chain::deliver(const std::string& name, const json::object& arguments) {
  const json::value table = arguments;
  const engine_command command{sizeof(engine_command), name.c_str(), to_abi(&table)};
  int32_t handled = 0;
  std::string refusal;
  for (const Member& member : members_) {
    try {
      if (member.hooks.on_command != nullptr)
        enter(member, [&] { return member.hooks.on_command(member.self, &command, &handled); });
    } catch (const PluginFailure& failure) {
      if (refusal.empty()) refusal = failure.what();
    }
  }
  return refusal.empty() && handled == 0 ? fmt("none of its callbacks takes the command '{}'", name) : refusal;
}

void Chain::announce_stop(const engine_stop& request) {
  for (const Member& member : members_) {
    if (member.hooks.on_stop_requested != nullptr && member.is_active())
      enter(member, [&] { return member.hooks.on_stop_requested(member.self, &request); });
  }
}

void Chain::log(const StepRecord& row) {
  std::vector<const char*> names;
  std::vector<double> values;
  for (const auto& metric : row.metrics) {
    names.push_back(metric.key_c_str());
    values.push_back(number_of(metric.value()));
  }
  names.push_back(nullptr);
  for (const Member& member : members_) {
    if (member.hooks.on_log != nullptr && member.is_active())
      enter(member, [&] { return member.hooks.on_log(member.self, row.step, names.data(), values.data()); });
  }
}

void Chain::announce_weights(const std::string& path) {
  for (const Member& member : members_) {
    if (member.hooks.on_weights_saved != nullptr && member.created)
      enter(member, [&] { return member.hooks.on_weights_saved(member.self, path.c_str()); });
  }
}

void Chain::mark_monitors_ended() {
  for (Member& member : members_) member.has_ended = member.is_monitor();
}

std::vector<std::string> Chain::renew_monitors() {
  std::vector<std::string> names;
  for (Member& member : members_) {
    if (!std::exchange(member.has_ended, false)) continue;
    member.created = false;
    if (member.hooks.destroy != nullptr) member.hooks.destroy(member.self);
    enter(member, [&] { return member.hooks.create(host_.abi(), to_abi(member.options), &member.self); });
    member.created = true;
    if (member.hooks.on_train_begin != nullptr) enter(member, [&] { return member.hooks.on_train_begin(member.self); });
    names.push_back(member.name);
  }
  return names;
}

void Chain::end_those(const engine_stop& ending, bool monitors_only) {
  std::exception_ptr first_failure;
  for (Member& member : members_) {
    if (!member.is_active() || (monitors_only && !member.is_monitor())) continue;
    // The others still take the rows that a script logs as it exits.
    member.has_ended = member.is_monitor();
    try {
      if (member.hooks.on_train_end != nullptr)
        enter(member, [&] { return member.hooks.on_train_end(member.self, &ending); });
    } catch (const PluginFailure&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

void Chain::save(SafetensorsWriter& file) {
  for (const Member& member : members_) {
    if (member.hooks.save == nullptr) continue;
    StateWriter writer(host_, channel_, file, state_prefix(member.name));
    enter(member, [&] { return writer.status(member.hooks.save(member.self, writer.abi())); });
  }
}

void Chain::load(SafetensorsReader& file) {
  for (const Member& member : members_) {
    // One that was switched on for this resume has no state yet.
    const StateReader reader(file, state_prefix(member.name));
    if (member.hooks.load != nullptr && !reader.empty())
      enter(member, [&] { return member.hooks.load(member.self, reader.abi()); });
  }
}

}  // namespace engine
