#pragma once

#include "../invocation.hpp"

namespace command {

/// The run's own copy of model.config_file, with the values of model.config in it.
class ConfigFile {
 public:
  static void check(engine_sdk::Host host, const Invocation& invocation);

  ConfigFile(engine_sdk::Host host, const Invocation& invocation);
  ConfigFile(const ConfigFile&) = delete;
  ConfigFile& operator=(const ConfigFile&) = delete;
  ~ConfigFile();

  /// For when the program has ended: none of those values has arrived if nothing opened the copy.
  void account_for_reading() const;

 private:
  engine_sdk::Host host_;
  std::vector<std::string> keys_;
  int openings_ = -1;
};

}  // namespace command
