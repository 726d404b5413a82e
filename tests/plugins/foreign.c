/* Shared libraries that the engine must refuse, one for each macro. */
#include <engine_sdk/abi.h>
#include <stdlib.h>
#include <unistd.h>

#if defined(FROM_THE_FUTURE)
const engine_plugin* engine_plugin_entry(void) {
  static const engine_plugin plugin = {.struct_size = sizeof(engine_plugin), .abi_version = 99, .name = "future"};
  return &plugin;
}
#elif defined(ABORTS_ON_LOAD)
const engine_plugin* engine_plugin_entry(void) { abort(); }
#elif defined(HANGS_ON_LOAD)
const engine_plugin* engine_plugin_entry(void) {
  for (;;) pause();
}
#else
ENGINE_EXPORT int something_else(void) { return 1; }
#endif
