#pragma once

#include "worker/abi/host.hpp"

namespace engine {

/// Once its inputs are open: tells the supervisor if they, or the code of a script that runs in place, are not what was
/// submitted. Throws DataChanged for a trial whose data should have been kept.
void report_provenance(const wire::Job& job, Host& host, SupervisorChannel& channel);

}  // namespace engine
