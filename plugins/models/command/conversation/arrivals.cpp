#include "arrivals.hpp"

#include "../program_services.hpp"

namespace command {

void Arrivals::take(const Message& note) {
  const size_t tab = note.rest.find('\t');
  const std::string key = note.rest.substr(0, tab);
  if (note.verb == "arrived") {
    settled_.insert(key);
    doubts_.erase(key);
  } else if (!settled_.contains(key) && !doubts_[key].is_certain) {
    doubts_[key] = {note.rest.substr(tab + 1), note.verb == "missed"};
  }
}

void Arrivals::judge(bool has_ended) {
  std::erase_if(doubts_, [&](const auto& entry) {
    const auto& [key, doubt] = entry;
    if (!doubt.is_certain && !has_ended) return false;
    tell_engine(host_, &engine_program_services::did_not_arrive, key.c_str(), doubt.why.c_str());
    settled_.insert(key);
    return true;
  });
}

}  // namespace command
