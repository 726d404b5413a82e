#pragma once

namespace command {

/// A TCP port that is free, and that no other run on this machine is given while this process lives.
int claimed_port();

}  // namespace command
