/* Written against version 1 of the ABI. Never change it: every later engine must run it. */
#include "abi.h"

static const engine_host* host;

static engine_status create(const engine_host* given, const engine_value* options, void** self) {
  (void)options;
  (void)self;
  host = given;
  return ENGINE_OK;
}

static engine_status on_epoch_end(void* self) {
  const engine_stop enough = {sizeof(engine_stop), "enough", NULL, ENGINE_AT_EPOCH_END, ENGINE_FINISH};
  double total = 0;
  (void)self;
  host->get_metric(host, "val_total", &total);
  if (host->run->epoch == 0) host->snapshot_weights(host, "first");
  if (total >= 18) host->request_stop(host, &enough);
  return host->set_metric(host, "double", 2 * total);
}

static engine_status on_train_end(void* self, const engine_stop* ending) {
  (void)self;
  return ending->outcome == ENGINE_FINISH ? host->restore_weights(host, "first") : ENGINE_OK;
}

const engine_plugin* engine_plugin_entry(void) {
  static const engine_callback callback = {.struct_size = sizeof(engine_callback),
                                           .create = create,
                                           .on_train_end = on_train_end,
                                           .on_epoch_end = on_epoch_end};
  static const engine_plugin plugin = {.struct_size = sizeof(engine_plugin),
                                       .abi_version = ENGINE_ABI_VERSION,
                                       .name = "frozen_callback",
                                       .callback = &callback};
  return &plugin;
}
