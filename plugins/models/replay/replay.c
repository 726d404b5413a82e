/* The SDK's plain C example: a model that needs no data and reports the curves that it is given, so that callbacks
 * can be tried on a recorded history. Its one weight, "epoch", is the epoch in which it last trained. */

#include <engine_sdk/abi.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <time.h>

#define PARAM(...) (&(const engine_param){.struct_size = sizeof(engine_param), __VA_ARGS__})
#define LIST(...) ((const engine_param* const[]){__VA_ARGS__, NULL})

static const engine_param* const* const sections =
    LIST(PARAM(.name = "model", .type = ENGINE_TYPE_TABLE, .flags = ENGINE_PARAM_MEMORY_NEUTRAL,
               .children = LIST(PARAM(.name = "metrics", .help = "A value for each epoch, by metric; the last repeats",
                                      .type = ENGINE_TYPE_MAP, .default_value = "{}",
                                      .children = LIST(PARAM(.type = ENGINE_TYPE_ARRAY,
                                                             .children = LIST(PARAM(.type = ENGINE_TYPE_NUMBER))))),
                                PARAM(.name = "steps_per_epoch", .help = "Steps in an epoch",
                                      .type = ENGINE_TYPE_INTEGER, .default_value = "1", .range = "[1, inf)"),
                                PARAM(.name = "step_time", .help = "How long a step takes",
                                      .type = ENGINE_TYPE_DURATION, .default_value = "'0s'"))),
         PARAM(.name = "optimizer", .type = ENGINE_TYPE_TABLE,
               .children = LIST(PARAM(.name = "learning_rate", .help = "Only reported", .type = ENGINE_TYPE_NUMBER,
                                      .flags = ENGINE_PARAM_LIVE | ENGINE_PARAM_MEMORY_NEUTRAL, .default_value = "1e-3",
                                      .range = "[0, inf)"))));

typedef struct replay {
  const engine_host* host;
  const engine_value* curves;
  struct timespec step_time;
  int64_t epoch;
} replay;

static const char validation_prefix[] = "val_";

static int is_validation(const char* metric) {
  return strncmp(metric, validation_prefix, strlen(validation_prefix)) == 0;
}

static const engine_value* setting(const engine_host* host, const char* key) {
  return host->value_get(host->value_get(host->run->experiment, "model"), key);
}

static engine_status check(const engine_host* host) {
  const engine_value* curves = setting(host, "metrics");
  for (size_t index = 0; index < host->value_size(curves); ++index) {
    if (host->value_size(host->value_at(curves, index)) == 0) {
      host->set_error(host, "each metric needs at least one value.", "model.metrics");
      return ENGINE_INVALID;
    }
  }
  return ENGINE_OK;
}

static engine_status create(const engine_host* host, engine_plan* plan, void** created) {
  replay* self = calloc(1, sizeof(replay));
  if (self == NULL) return ENGINE_OUT_OF_MEMORY;
  const double seconds = host->value_number(setting(host, "step_time"));
  self->host = host;
  self->curves = setting(host, "metrics");
  self->step_time.tv_sec = (time_t)seconds;
  self->step_time.tv_nsec = (long)((seconds - (double)self->step_time.tv_sec) * 1e9);

  plan->steps_per_epoch = host->value_integer(setting(host, "steps_per_epoch"));
  for (size_t index = 0; index < host->value_size(self->curves); ++index) {
    if (is_validation(host->value_key_at(self->curves, index))) plan->validation_steps = 1;
  }
  *created = self;
  return ENGINE_OK;
}

static engine_status step(void* opaque, uint32_t phase, uint32_t* answer) {
  replay* self = opaque;
  if (phase == ENGINE_PHASE_TRAIN) {
    struct timespec left = self->step_time;
    while ((left.tv_sec > 0 || left.tv_nsec > 0) && thrd_sleep(&left, &left) == -1) {
    }
    self->epoch = self->host->run->epoch + 1;
  }
  *answer = ENGINE_STEPPED;
  return ENGINE_OK;
}

static engine_status metrics(void* opaque, uint32_t phase, const engine_metric_sink* sink) {
  const replay* self = opaque;
  const engine_host* host = self->host;
  for (size_t index = 0; index < host->value_size(self->curves); ++index) {
    const char* name = host->value_key_at(self->curves, index);
    if (is_validation(name) != (phase == ENGINE_PHASE_VALIDATE)) continue;
    const engine_value* curve = host->value_at(self->curves, index);
    const size_t last = host->value_size(curve) - 1;
    const size_t epoch = (size_t)host->run->epoch;
    sink->put(sink->context, name + (is_validation(name) ? strlen(validation_prefix) : 0),
              host->value_number(host->value_at(curve, epoch < last ? epoch : last)));
  }
  return ENGINE_OK;
}

/* The host keeps the rate, and reports it. */
static engine_status set_hyperparameter(void* opaque, const char* key, double value) {
  (void)opaque;
  (void)key;
  (void)value;
  return ENGINE_OK;
}

static engine_status save(void* opaque, uint32_t part, const engine_writer* writer) {
  const replay* self = opaque;
  const engine_array weight = {sizeof(engine_array), "epoch",           ENGINE_DTYPE_I64, 0, NULL,
                               &self->epoch,         sizeof self->epoch};
  return part == ENGINE_STATE_WEIGHTS ? writer->write(writer->context, &weight) : ENGINE_OK;
}

static engine_status load(void* opaque, uint32_t part, const engine_reader* reader) {
  replay* self = opaque;
  if (part != ENGINE_STATE_WEIGHTS) return ENGINE_OK;
  const engine_array* weight = reader->arrays[0];
  if (weight == NULL || strcmp(weight->name, "epoch") != 0 || weight->bytes != sizeof self->epoch) {
    self->host->set_error(self->host, "these are not the replay model's weights", NULL);
    return ENGINE_ERROR;
  }
  memcpy(&self->epoch, weight->data, sizeof self->epoch);
  return ENGINE_OK;
}

const engine_plugin* engine_plugin_entry(void) {
  static const engine_model model = {.struct_size = sizeof(engine_model),
                                     .check = check,
                                     .create = create,
                                     .destroy = free,
                                     .step = step,
                                     .metrics = metrics,
                                     .set_hyperparameter = set_hyperparameter,
                                     .save = save,
                                     .load = load};
  static engine_plugin plugin = {.struct_size = sizeof(engine_plugin),
                                 .abi_version = ENGINE_ABI_VERSION,
                                 .name = "replay",
                                 .summary = "Reports the curves that it is given, for trying callbacks",
                                 .model = &model};
  plugin.params = sections;
  return &plugin;
}
