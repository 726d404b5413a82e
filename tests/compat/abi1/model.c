/* Written against version 1 of the ABI. Never change it: every later engine must run it. */
#include <string.h>

#include "abi.h"

static const engine_host* host;
static int64_t total;

static engine_status create(const engine_host* given, engine_plan* plan, void** self) {
  host = given;
  plan->steps_per_epoch = 3;
  plan->validation_steps = 1;
  *self = &total;
  return ENGINE_OK;
}

static engine_status step(void* self, uint32_t phase, uint32_t* answer) {
  const engine_value* model = host->value_get(host->run->experiment, "model");
  if (phase == ENGINE_PHASE_TRAIN) *(int64_t*)self += host->value_integer(host->value_get(model, "stride"));
  *answer = ENGINE_STEPPED;
  return ENGINE_OK;
}

static engine_status metrics(void* self, uint32_t phase, const engine_metric_sink* sink) {
  (void)phase;
  sink->put(sink->context, "total", (double)*(int64_t*)self);
  return ENGINE_OK;
}

static engine_status save(void* self, uint32_t part, const engine_writer* writer) {
  const engine_array array = {sizeof(engine_array), "total", ENGINE_DTYPE_I64, 0, NULL, self, sizeof total};
  return part == ENGINE_STATE_WEIGHTS ? writer->write(writer->context, &array) : ENGINE_OK;
}

static engine_status load(void* self, uint32_t part, const engine_reader* reader) {
  if (part == ENGINE_STATE_WEIGHTS) memcpy(self, reader->arrays[0]->data, sizeof total);
  return ENGINE_OK;
}

const engine_plugin* engine_plugin_entry(void) {
  static const engine_param stride = {
      .struct_size = sizeof(engine_param), .name = "stride", .type = ENGINE_TYPE_INTEGER, .default_value = "2"};
  static const engine_param* const keys[] = {&stride, NULL};
  static const engine_param table = {
      .struct_size = sizeof(engine_param), .name = "model", .type = ENGINE_TYPE_TABLE, .children = keys};
  static const engine_param* const sections[] = {&table, NULL};
  static const engine_model model = {.struct_size = sizeof(engine_model),
                                     .create = create,
                                     .step = step,
                                     .metrics = metrics,
                                     .save = save,
                                     .load = load};
  static const engine_plugin plugin = {.struct_size = sizeof(engine_plugin),
                                       .abi_version = ENGINE_ABI_VERSION,
                                       .name = "frozen_model",
                                       .params = sections,
                                       .model = &model};
  return &plugin;
}
