#pragma once

#include <sys/types.h>

#include <set>

#include "os/resources.hpp"
#include "sharing/entry.hpp"
#include "sharing/shares.hpp"

namespace engine::sharing {

/// Another supervisor's entry, with only what is alive in it.
struct Peer {
  uid_t owner = 0;
  std::vector<Claim> claims;
  std::map<int64_t, pid_t> workers;  ///< by ticket, where they can be seen from here
  std::optional<Demand> demand;
  Bytes room_beyond_our_limit;  ///< of host memory, if it is outside the cgroup that limits this supervisor
};

/// Where the supervisors of one machine meet. Each keeps one file there, and places runs under the folder's lock.
/// Anybody may have made the folder, or anything in it, so nothing here throws, follows a link or waits for long.
class SharedFolder {
 public:
  /// An empty path keeps out of it. `home` tells this supervisor's entry from others of the same person.
  void join(const fs::path& path, const fs::path& home);

  /// Takes the lock, and reads the others' entries. False if the lock is busy for now.
  bool begin_turn();
  /// Writes its own, and lets go.
  void end_turn(Entry own);

  bool is_joined() const { return !path_.empty(); }
  /// Whether the others would still read anything of this one's.
  bool has_published() const { return has_published_; }
  /// The file in which workers lock their tickets; empty if there is none.
  fs::path own_file() const { return own_ ? path_ / own_name_ : fs::path(); }

  const std::vector<Peer>& peers() const { return peers_; }
  const Shares& shares() const { return shares_; }
  /// Found at the last turn.
  const std::set<std::string>& problems() const { return problems_; }

 private:
  void open_folder();
  void open_own_file();
  bool take_lock();
  void read_entries();
  void read_entry(const std::string& name);
  void read_shares_file();

  fs::path path_;
  std::string home_key_;
  Fd folder_;
  Fd own_;
  std::string own_name_;
  std::string written_;
  bool has_published_ = false;
  std::optional<Clock::time_point> refused_since_;
  Clock::time_point last_refused_;
  HostMemory host_;
  std::vector<Peer> peers_;
  Shares shares_;
  std::string shares_stamp_;
  std::string shares_problem_;
  std::set<std::string> problems_;
};

}  // namespace engine::sharing
