#pragma once

#include <sys/types.h>

#include <sstream>

#include "../program_services.hpp"
#include "client.hpp"

namespace command {

/// What the client has joined in the script, as it last said.
struct Attachment {
  pid_t pid = 0;
  int ranks = 1;
  uint32_t abilities = 0;
  std::string what;

  static Attachment in(const Message& message) {
    Attachment told;
    std::istringstream words(message.rest);
    words >> told.pid >> told.ranks >> told.abilities;
    std::getline(words.ignore(), told.what);
    return told;
  }

  void announce(engine_sdk::Host host, bool resumes_itself) const {
    const uint32_t own = resumes_itself ? ENGINE_PROGRAM_RESUMES | ENGINE_PROGRAM_RESUMES_EXACTLY : 0;
    tell_engine(host, &engine_program_services::attached, what.c_str(), abilities | own);
  }
};

}  // namespace command
