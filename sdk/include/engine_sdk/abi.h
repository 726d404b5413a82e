/* The plugin ABI: all that passes between the engine and a model or a callback. docs/plugins.md is the guide.
 *
 * - A plugin exports one symbol, engine_plugin_entry, and never links to the engine.
 * - A struct that begins with struct_size only ever gains fields at its end. Set struct_size to its sizeof and zero
 *   what you do not fill in. A null hook is skipped.
 * - An engine may be older than a plugin's header. Test with ENGINE_HAS for any member that the host fills in and that
 *   is marked as a later addition.
 * - Every hook is called on the worker's main thread, and every host service must be called on it too, unless its
 *   comment says "any thread".
 * - Whoever allocates frees. A pointer passed to a function is borrowed until that function returns, and a pointer
 *   returned by the host lives as long as the run, unless a comment says otherwise.
 * - Text is UTF-8 and ends in a zero byte. A list of pointers ends in a null pointer. */
#ifndef ENGINE_SDK_ABI_H
#define ENGINE_SDK_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It changes only if a promise above is broken. An engine loads every plugin built for its version. */
#define ENGINE_ABI_VERSION 1
#define ENGINE_EXPORT __attribute__((visibility("default")))
#define ENGINE_HAS(pointer, type, member) ((pointer)->struct_size > offsetof(type, member))

typedef struct engine_host engine_host;

/* ---- Errors ---- */

/* A hook that fails calls host->set_error to say why, then returns one of these. */
typedef int32_t engine_status;
enum {
  ENGINE_OK = 0,
  ENGINE_ERROR = 1,         /* the run fails */
  ENGINE_INVALID = 2,       /* the experiment is wrong, and will never work as written */
  ENGINE_OUT_OF_MEMORY = 3, /* it may work with more memory: the run is queued again if there could be more */
  ENGINE_NOT_FOUND = 4,     /* from the host: there is no such metric, hyperparameter or snapshot */
  ENGINE_UNSUPPORTED = 5    /* from the host: the model cannot do it, or it cannot be done at this point */
};

/* ---- Declaring parameters ---- */

enum {
  ENGINE_TYPE_BOOL = 1,
  ENGINE_TYPE_INTEGER = 2,
  ENGINE_TYPE_NUMBER = 3, /* an integer is accepted too */
  ENGINE_TYPE_STRING = 4,
  ENGINE_TYPE_PATH = 5,     /* made absolute, from the folder of the file that holds it */
  ENGINE_TYPE_SIZE = 6,     /* "4GiB"; value_number gives bytes */
  ENGINE_TYPE_DURATION = 7, /* "90s"; value_number gives seconds */
  ENGINE_TYPE_ARRAY = 8,    /* children[0] declares each element */
  ENGINE_TYPE_TABLE = 9,    /* children declare its keys */
  ENGINE_TYPE_MAP = 10,     /* a table open to any key; children[0] declares each value */
  ENGINE_TYPE_VARIANT = 11, /* a table whose `type` key names one of children, which are tables. As an array's
                               element it also takes `name` and `enabled`; the plugin skips a disabled one. */
  ENGINE_TYPE_ONE_OF = 12,  /* the first of children that suits the kind of value given */
  ENGINE_TYPE_ANY = 13
};

enum {
  ENGINE_PARAM_REQUIRED = 1,
  ENGINE_PARAM_LIVE = 2,           /* a model's number that may change during the run, through set_hyperparameter */
  ENGINE_PARAM_MEMORY_NEUTRAL = 4, /* runs that differ only here have the same footprint */
  ENGINE_PARAM_MUST_EXIST = 8      /* of a path */
};

typedef struct engine_param {
  size_t struct_size;
  const char* name;
  const char* help;
  uint32_t type;
  uint32_t flags;
  const char* default_value;  /* as TOML: "0.5", "'relu'", "{ type = 'adam' }". Null: the key may be absent. */
  const char* range;          /* of a number, as an interval: "[0, 1)", "[1, inf)". Null: any. */
  const char* const* choices; /* of a string. Null: any. */
  const struct engine_param* const* children;
} engine_param;

/* ---- Reading parameters ---- */

/* A node of a read-only tree, read through the host's value_ functions. */
typedef struct engine_value engine_value;

enum {
  ENGINE_VALUE_NONE = 0,
  ENGINE_VALUE_BOOL = 1,
  ENGINE_VALUE_INTEGER = 2,
  ENGINE_VALUE_NUMBER = 3,
  ENGINE_VALUE_STRING = 4,
  ENGINE_VALUE_ARRAY = 5,
  ENGINE_VALUE_TABLE = 6
};

/* ---- Arrays: data and state ---- */

enum {
  ENGINE_DTYPE_U8 = 1, /* also for blobs */
  ENGINE_DTYPE_I8 = 2,
  ENGINE_DTYPE_I16 = 3,
  ENGINE_DTYPE_I32 = 4,
  ENGINE_DTYPE_I64 = 5,
  ENGINE_DTYPE_F16 = 6,
  ENGINE_DTYPE_BF16 = 7,
  ENGINE_DTYPE_F32 = 8,
  ENGINE_DTYPE_F64 = 9,
  ENGINE_DTYPE_BOOL = 10
};

/* Dense, row-major and in host memory. An array of saved state may be unaligned: copy it with memcpy. */
typedef struct engine_array {
  size_t struct_size;
  const char* name;
  uint32_t dtype;
  uint32_t rank;
  const int64_t* shape;
  const void* data;
  uint64_t bytes;
} engine_array;

/* Takes state one array at a time, so that saving needs no second copy of a model. */
typedef struct engine_writer {
  size_t struct_size;
  void* context;
  engine_status (*write)(void* context, const engine_array* array);
} engine_writer;

/* Gives state back. Its arrays live until the hook that was given the reader returns. */
typedef struct engine_reader {
  size_t struct_size;
  const engine_array* const* arrays;
} engine_reader;

enum {
  ENGINE_STATE_WEIGHTS = 0, /* named and laid out as in PyTorch's state_dict */
  ENGINE_STATE_TRAINING = 1 /* all else that an exact resume needs: optimizers, partial metric sums */
};

/* ---- The run ---- */

typedef struct engine_device {
  size_t struct_size;
  const char* name; /* as the user knows it: "cpu", "cpu:1", "cuda:2" */
  const char* kind; /* "cpu" or "cuda" */
  int32_t ordinal;  /* inside this process, which sees only the GPUs it was given */
} engine_device;

/* To evaluate or predict, a model is created and given its weights, and takes no training step. Evaluating is one
 * validation. The split "train" is then there only for its shapes, and its target may have no rows. */
enum { ENGINE_PURPOSE_FIT = 0, ENGINE_PURPOSE_EVALUATE = 1, ENGINE_PURPOSE_PREDICT = 2 };

/* The host keeps this current. Counts carry on across a resume. */
typedef struct engine_run {
  size_t struct_size;
  int64_t id; /* 0 while checking */
  const char* name;
  const char* dir; /* the run's folder; empty while checking */
  const engine_value* experiment;
  const engine_device* const* devices; /* empty while checking */
  uint64_t seed;
  int32_t threads;
  int32_t attempt;          /* from 1 */
  int64_t epochs;           /* planned */
  int64_t epoch;            /* the current one, from 0: the same in on_epoch_begin and on_epoch_end */
  int64_t step;             /* training steps finished, in all epochs */
  int64_t batch;            /* training steps finished in this epoch */
  int64_t steps_per_epoch;  /* 0 if the model does not know */
  int64_t validation_batch; /* validation steps finished in this epoch */
  double seconds;           /* spent running, in all attempts, up to the last step */
  uint32_t purpose;         /* a later addition: an ENGINE_PURPOSE_ */
  /* Later additions, for a script that trains several times. */
  int64_t fit;            /* the latest, from 1; 0 if there has been none */
  int64_t earlier_epochs; /* of `epoch`, those of the fits before it */
  int64_t earlier_steps;
} engine_run;

/* ---- Stopping ---- */

enum { ENGINE_AT_BATCH = 0, ENGINE_AT_EPOCH_END = 1 };

/* When requests meet, the greater outcome wins. */
enum {
  ENGINE_SUSPEND = 0, /* save, to be resumed */
  ENGINE_FINISH = 1,  /* the run is complete; only now are best weights restored */
  ENGINE_FAIL = 2     /* nothing more is saved */
};

typedef struct engine_stop {
  size_t struct_size;
  const char* reason;  /* a word: "early_stopping" */
  const char* message; /* a sentence, or null */
  uint32_t moment;
  uint32_t outcome;
} engine_stop;

/* The engine's own are "stop", "pause", "early-stop", "prune" and "set"; `engine send` delivers any other. */
typedef struct engine_command {
  size_t struct_size;
  const char* name;
  const engine_value* arguments; /* a table */
} engine_command;

/* ---- Host services ---- */

/* In place of a device's index: the host memory of a run on a GPU. */
#define ENGINE_HOST_MEMORY (-1)

struct engine_host {
  size_t struct_size;
  void* context; /* the host's own */
  const engine_run* run;

  /* Says why the current hook is about to fail. key_path, such as "model.layers.2.units", may be null. */
  void (*set_error)(const engine_host* host, const char* message, const char* key_path);
  /* Adds to the list of what happened to the run, and to its log. kind is a word, such as "warning". */
  void (*record_event)(const engine_host* host, const char* kind, const char* message);
  /* An optional ability of the host, or null. */
  const void* (*extension)(const engine_host* host, const char* name, uint32_t revision);

  /* Any thread. A null value is of kind NONE; a value of the wrong kind reads as 0 or null. */
  uint32_t (*value_kind)(const engine_value* value);
  int64_t (*value_integer)(const engine_value* value); /* of a bool too */
  double (*value_number)(const engine_value* value);   /* of an integer, a size or a duration too */
  const char* (*value_string)(const engine_value* value);
  size_t (*value_size)(const engine_value* value);
  const engine_value* (*value_at)(const engine_value* array_or_table, size_t index);
  const char* (*value_key_at)(const engine_value* table, size_t index);
  const engine_value* (*value_get)(const engine_value* table, const char* key);

  /* For a model with ENGINE_MODEL_USES_DATA. split is "train", "validation", "test" or "predict"; the arrays are
   * "input" and "target", a row per example, mapped read-only. Null if there is none. data_info gives a table of facts
   * about an array: `scale` (multiply by it), `classes` (how many), `class_names`. Data may have several inputs:
   * data_info("inputs") is an array of their names. An only input also answers to "input". */
  const engine_array* (*data_array)(const engine_host* host, const char* split, const char* name);
  const engine_value* (*data_info)(const engine_host* host, const char* name);

  /* The metrics so far in this epoch. The first read after a step asks the model, and so may wait for its device.
   * metric_name gives null past the last; the name lives until the hook returns. */
  engine_status (*get_metric)(const engine_host* host, const char* name, double* value);
  const char* (*metric_name)(const engine_host* host, size_t index);
  engine_status (*set_metric)(const engine_host* host, const char* name, double value);

  /* Live parameters, by key path: "optimizer.learning_rate". hyperparameter_name gives null past the last. */
  engine_status (*get_hyperparameter)(const engine_host* host, const char* key, double* value);
  const char* (*hyperparameter_name)(const engine_host* host, size_t index);
  engine_status (*set_hyperparameter)(const engine_host* host, const char* key, double value);

  /* For callbacks. A snapshot is kept on disk and survives a resume; its tag is private to the callback. */
  engine_status (*snapshot_weights)(const engine_host* host, const char* tag);
  engine_status (*restore_weights)(const engine_host* host, const char* tag);
  engine_status (*save_weights)(const engine_host* host, const char* path); /* safetensors, written atomically */
  engine_status (*visit_weights)(const engine_host* host, const engine_writer* visitor);

  /* The one way a run ends before its last epoch. */
  void (*request_stop)(const engine_host* host, const engine_stop* request);

  /* Any thread. For a model's allocator, when it needs to hold `bytes` on run->devices[device] and its limit is
   * lower. Answers at once with its new limit, which is below `bytes` if there is no room. */
  uint64_t (*reserve_memory)(const engine_host* host, int32_t device, uint64_t bytes);
  /* Before returning ENGINE_OUT_OF_MEMORY: says which memory ran out, and how much the allocator would have had to
   * hold, or 0 if that is not known. Without it, the run's first device is meant. */
  void (*set_shortage)(const engine_host* host, int32_t device, uint64_t bytes);

  /* In check: the run does what this file says, as with a script. Once its content changes, footprints measured
   * before no longer apply, and runs completed before no longer count as the same work. */
  engine_status (*depend_on_file)(const engine_host* host, const char* path);

  /* A later addition, for callbacks: gives the model these weights, which must be all that visit_weights shows. */
  engine_status (*set_weights)(const engine_host* host, const engine_reader* weights);
};

/* ---- Models ---- */

/* What a step answers. Commands are handled after each answer. */
enum {
  ENGINE_STEPPED = 0,    /* one step was taken */
  ENGINE_WORKING = 1,    /* a step is under way: ask again. State is never saved until it is over. */
  ENGINE_EPOCH_DONE = 2, /* no step was taken, since this epoch, or its validation, has none left */
  ENGINE_FINISHED = 3,   /* no step was taken, and there will be no more */
  ENGINE_IDLE = 4,       /* no step was taken and none is under way, so state may be saved: ask again */
  /* Later additions, for training. The metrics are a report, though the epoch goes on, as when a script validates every
   * 100 steps. They are recorded, on_epoch_end and begin are called, and weights may be saved but no checkpoint. */
  ENGINE_REPORTED = 5,         /* they belong to the last step */
  ENGINE_REPORTED_IN_STEP = 6, /* they belong to the step under way */
  /* For a program that may train several times, as a script does for each fold: see plan_fit. */
  ENGINE_FIT_BEGAN = 7,
  ENGINE_FIT_ENDED = 8 /* its weights may be saved and loaded; the next step lets them go, and answers IDLE */
};

enum { ENGINE_PHASE_TRAIN = 0, ENGINE_PHASE_VALIDATE = 1 };

enum {
  ENGINE_MODEL_USES_DATA = 1, /* the engine declares [data], decodes it and maps it */
  ENGINE_MODEL_USES_CUDA = 2, /* this build can run on a GPU */
  ENGINE_MODEL_REPLICATES = 4 /* it can be given several devices */
};

/* Filled in by create. */
typedef struct engine_plan {
  size_t struct_size;
  int64_t steps_per_epoch;  /* one pass over the data; 0: until the model answers EPOCH_DONE */
  int64_t validation_steps; /* 0: no validation; -1: until the model answers EPOCH_DONE */
} engine_plan;

typedef struct engine_metric_sink {
  size_t struct_size;
  void* context;
  void (*put)(void* context, const char* name, double value);
} engine_metric_sink;

/* Order: check, create, load (on a resume), then for each epoch begin and step for training and again for
 * validation, then end. A process holds one model, and may end without calling destroy. */
typedef struct engine_model {
  size_t struct_size;
  uint64_t flags;
  /* Arithmetic on the parameters and the data's shapes. It must not touch a device or allocate much. */
  engine_status (*check)(const engine_host* host);
  /* Required. On failure, nothing is left to destroy. */
  engine_status (*create)(const engine_host* host, engine_plan* plan, void** self);
  void (*destroy)(void* self);
  /* Clears that phase's metrics. Not called for training when a run resumes in the middle of an epoch. */
  engine_status (*begin)(void* self, uint32_t phase);
  /* Required. Which batch to take follows from host->run: seed and step, or validation_batch. */
  engine_status (*step)(void* self, uint32_t phase, uint32_t* answer);
  /* That phase's metrics since begin. The host puts "val_" before the names of validation's. */
  engine_status (*metrics)(void* self, uint32_t phase, const engine_metric_sink* sink);
  /* Once, after the first steps: does the most demanding work that they did not, such as a validation batch, so
   * that it counts in the measured footprint. It must leave no trace on any result. */
  engine_status (*rehearse)(void* self);
  engine_status (*set_hyperparameter)(void* self, const char* key, double value);
  /* Both or neither. Without them a run cannot be paused, resumed or pre-empted. part is an ENGINE_STATE_. */
  engine_status (*save)(void* self, uint32_t part, const engine_writer* writer);
  engine_status (*load)(void* self, uint32_t part, const engine_reader* reader);
  /* For a model that learns only as it runs whether save will work: 1 if it will. While it answers 0, a stop does
   * not wait for a step under way. Without this hook, a model that has save can always save. */
  int32_t (*can_save)(void* self);
  /* Once, whatever the outcome, after the last save and the callbacks' on_train_end. A step may still be under way.
   * An error fails the run. */
  engine_status (*end)(void* self, const engine_stop* ending);
} engine_model;

/* ---- Callbacks ---- */

/* Order: check, create, load (on a resume), on_train_begin, the loop's hooks, on_train_end, on_weights_saved; each once
 * per attempt. Callbacks are called in the order of the experiment, after `control` and `terminate_on_nan`. A run that
 * resumes within an epoch does not repeat on_epoch_begin; one that resumes within validation starts the validation
 * again. */
typedef struct engine_callback {
  size_t struct_size;
  engine_status (*check)(const engine_host* host, const engine_value* options);
  /* Required. On failure, nothing is left to destroy. */
  engine_status (*create)(const engine_host* host, const engine_value* options, void** self);
  void (*destroy)(void* self);
  engine_status (*on_train_begin)(void* self);
  /* After the last checkpoint, and before the final weights are written. */
  engine_status (*on_train_end)(void* self, const engine_stop* ending);
  engine_status (*on_epoch_begin)(void* self);
  engine_status (*on_epoch_end)(void* self); /* also for each report within an epoch: see ENGINE_REPORTED */
  engine_status (*on_batch_begin)(void* self);
  engine_status (*on_batch_end)(void* self);
  engine_status (*on_validation_begin)(void* self);
  engine_status (*on_validation_end)(void* self);
  /* Every callback sees every command. Set *handled to 1 for one that is yours. An error refuses the command and
   * does not harm the run. */
  engine_status (*on_command)(void* self, const engine_command* command, int32_t* handled);
  engine_status (*on_stop_requested)(void* self, const engine_stop* request);
  /* Before the host writes the weights anywhere. Requesting ENGINE_FAIL here prevents the write. */
  engine_status (*on_before_save)(void* self);
  engine_status (*save)(void* self, const engine_writer* writer);
  engine_status (*load)(void* self, const engine_reader* reader);
  /* A later addition: a row of the run's metrics by step. There is a value for each name. */
  engine_status (*on_log)(void* self, int64_t step, const char* const* names, const double* values);
  /* A later addition: the run has completed or been pruned, and its final weights are in that file. */
  engine_status (*on_weights_saved)(void* self, const char* path);
} engine_callback;

/* ---- Extensions ---- */

/* A model whose allocator counts what it holds and obeys a limit. Without it, memory is only sampled from outside,
 * and a run on a GPU whose use the driver does not report gets the card to itself. */
#define ENGINE_EXTENSION_MEMORY "memory"

typedef struct engine_memory_usage {
  size_t struct_size;
  uint64_t held; /* taken from the device, in use or cached */
  uint64_t peak; /* of held */
} engine_memory_usage;

/* Revision 1. device indexes run->devices. An allocator starts with no allowance: it calls reserve_memory. */
typedef struct engine_memory_extension {
  size_t struct_size;
  void (*usage)(void* self, int32_t device, engine_memory_usage* usage);
  void (*set_limit)(void* self, int32_t device, uint64_t bytes);
} engine_memory_extension;

/* A model that `engine predict` can use. */
#define ENGINE_EXTENSION_PREDICT "predict"

/* Revision 1. The engine adds the class to a table of the outputs "logits" and "probabilities", which have a number for
 * each class, or just one for the second of two. */
typedef struct engine_predict_extension {
  size_t struct_size;
  /* What it can predict, the default first; null past the last. Called where check is, and under its rules. The name
   * lives until the next call. */
  const char* (*output_name)(const engine_host* host, size_t index);
  /* Writes one F32 array, with a row for each of those rows of the split "predict", or of its own data. Every row has
   * the same shape. */
  engine_status (*predict)(void* self, const char* output, int64_t first_row, int64_t rows,
                           const engine_writer* writer);
} engine_predict_extension;

/* The host's own, from host->extension, and there only under `engine memory`: a model says where its memory goes. */
#define ENGINE_EXTENSION_PROFILE "profile"

/* Revision 1. Any thread, one at a time. Figures are bytes on the first device; the host keeps the highest of each. */
typedef struct engine_profile_extension {
  size_t struct_size;
  /* In use during "loading", "forward", "backward", "optimizer" or "validation". */
  void (*phase)(const engine_host* host, const char* name, uint64_t peak);
  /* Taken by "parameters", "gradients", "optimizer_state" or "activations". */
  void (*kind)(const engine_host* host, const char* name, uint64_t bytes);
  /* A layer's own weights, what it keeps for the backward pass, and all that is in use while it runs. */
  void (*layer)(const engine_host* host, const char* name, uint64_t parameters, uint64_t activations, uint64_t peak);
} engine_profile_extension;

/* For a model that reads its own data. A later addition, with two sides under the one name: the host's services, from
 * host->extension, and what the model must have for `engine evaluate` and `engine predict` to take it. */
#define ENGINE_EXTENSION_OWN_DATA "own_data"

/* Revision 1. */
typedef struct engine_own_data_services {
  size_t struct_size;
  /* The file or folder that --data names. Null when training, and when evaluating the experiment's own test data. */
  const char* (*given)(const engine_host* host);
  /* In check: the data called `name`, such as its folder, is what these files hold. It counts as depend_on_file does,
   * and a run that resumes with other content says so. Files that have not changed are not read again. */
  engine_status (*depend_on)(const engine_host* host, const char* name, const char* const* files);
  /* In check: keeps a list that was learnt from the training data, such as a vocabulary, beside the run's weights. */
  engine_status (*keep)(const engine_host* host, const char* name, const char* const* texts);
  /* That list from this run's earlier attempts or, to evaluate or predict, from the run that trained. Null if none. */
  const char* const* (*kept)(const engine_host* host, const char* name);
  /* That list from the run that wrote init.weights. Null if none. */
  const char* const* (*inherited)(const engine_host* host, const char* name);
  /* Any thread. Writes a PNG or a JPEG, upright, as one U8 array of height x width x 1 or 3; without `pixels`, only its
   * shape. Gives null, or else what is wrong, which lives until this thread's next call. */
  const char* (*read_image)(const char* path, int32_t pixels, const engine_writer* writer);
  /* In check: how many rows "train" or "validation" has. `engine memory` tries no batch that is larger. */
  engine_status (*count_rows)(const engine_host* host, const char* split, int64_t rows);
} engine_own_data_services;

/* Takes the lines of a .csv file. Cells are plain text: the host quotes them. */
typedef struct engine_line_sink {
  size_t struct_size;
  void* context;
  void (*put)(void* context, const char* const* cells);
} engine_line_sink;

/* Revision 1. The model opens its test data, or what is given, as its validation or as the rows to predict. rehearse
 * is called when it evaluates and predicts too. */
typedef struct engine_own_data_extension {
  size_t struct_size;
  /* Required. How many rows there are to evaluate or predict. */
  int64_t (*rows)(void* self);
  /* Both or neither; without them a .csv file has just the numbers. The first puts the line of column names, for an
   * output with `count` numbers in a row. The second puts any number of lines for one row's numbers. */
  engine_status (*header)(void* self, const char* output, size_t count, const engine_line_sink* sink);
  engine_status (*lines)(void* self, const char* output, int64_t row, const float* values, size_t count,
                         const engine_line_sink* sink);
} engine_own_data_extension;

/* A model or a callback says which way its metrics should go, where their names do not. A later addition. */
#define ENGINE_EXTENSION_DIRECTIONS "directions"

/* Revision 1. Two lists of names, either of which may be null. A name stands for its "val_" form too. */
typedef struct engine_directions_extension {
  size_t struct_size;
  const char* const* minimize;
  const char* const* maximize;
} engine_directions_extension;

/* The host's own, from host->extension: a model that stands in for another program describes it. A later addition. */
#define ENGINE_EXTENSION_PROGRAM "program"

/* What a program turns out to be able to do, once it trains. */
enum {
  ENGINE_PROGRAM_RESUMES = 1,
  ENGINE_PROGRAM_RESUMES_EXACTLY = 2,
  ENGINE_PROGRAM_KEEPS_WEIGHTS = 4,
  ENGINE_PROGRAM_TAKES_RATE = 8,     /* optimizer.learning_rate can be set */
  ENGINE_PROGRAM_FINISHES_EARLY = 16 /* and then runs the rest of its code */
};

/* How a program stands with its GPUs. Sizes are the most on any one of them, without the context. */
typedef struct engine_program_card {
  size_t struct_size;
  int32_t asks_first; /* it makes no context until it has asked, and may_use is 1 */
  int32_t has_asked;
  uint64_t held; /* by its allocator; 0 if that is not known */
  uint64_t peak;
  uint64_t cap_in_force; /* 0 for none */
  /* The engine's answer. */
  int32_t may_use;
  uint64_t cap;
} engine_program_card;

/* Revision 1. */
typedef struct engine_program_services {
  size_t struct_size;
  /* In check: its command line, which `engine check` prints. */
  void (*command)(const engine_host* host, const char* const* words);
  /* In check: it is only watched. It can report no other metrics than these, and cannot be asked to finish early. */
  void (*watched)(const engine_host* host, const char* const* metrics);
  /* In check if it is known by then, or else in end: of the experiment, only the keys at or under these paths reach it.
   * A sweep that varies another, which the engine does not act on itself, is refused or halted. */
  void (*receives)(const engine_host* host, const char* const* keys);
  /* In check: it keeps a checkpoint of its own, so it may be ended at any moment and started again. The engine's
   * checkpoints then hold the run's reports and callbacks, and the model's save and load are called whatever can_save
   * says. */
  void (*resumes_itself)(const engine_host* host);
  /* From create on: once it is told to stop, it may take this long, besides the engine's grace period. Each call starts
   * that time again. */
  void (*needs_time)(const engine_host* host, double seconds);
  /* It had to be killed, so what it had not saved is lost. */
  void (*was_killed)(const engine_host* host);
  /* Where a frozen file or folder of the project is for this run; any other path as it is. Valid until the next call.
   */
  const char* (*path_in_run)(const engine_host* host, const char* path);
  /* The folder that holds engine_sdk and its start-up hook. */
  const char* (*python_client)(const engine_host* host);

  /* The rest are for a run that is under way. */
  /* What the model has joined in it, such as "Keras 3.15", or ""; and its ENGINE_PROGRAM_ abilities. */
  engine_status (*attached)(const engine_host* host, const char* what, uint32_t abilities);
  /* The options that it ended up with, as a JSON object. */
  engine_status (*settings)(const engine_host* host, const char* json);
  /* That key's value is not what it goes by. This halts a sweep that varies the key, and is otherwise a warning. */
  engine_status (*did_not_arrive)(const engine_host* host, const char* key, const char* message);
  /* A hyperparameter's value, which the program has chosen itself. */
  engine_status (*observe)(const engine_host* host, const char* key, double value);
  /* A row of metrics by step. A negative step stands for the run's own count. */
  engine_status (*log)(const engine_host* host, int64_t step, const char* const* names, const double* values);
  /* A final figure. Unless it `overrides`, it counts only if the last fit did not report that name. */
  engine_status (*summarize)(const engine_host* host, const char* name, double value, int32_t overrides);
  /* Before ENGINE_FIT_BEGAN; 0 where it is not known. Each fit has its own score, its own fit.epochs, and fresh
   * instances of the callbacks that have a `monitor`. A request to finish, but for a pruner's, ends only the fit. */
  engine_status (*plan_fit)(const engine_host* host, int64_t epochs, int64_t steps_per_epoch);
  /* 1 if the latest fit has ended, or is to end now. */
  int32_t (*fit_is_over)(const engine_host* host);
  /* From here on the run has one loop, and no ENGINE_FIT_ENDED will come. */
  engine_status (*leave_fits)(const engine_host* host);
  /* On a GPU, several times a second. */
  engine_status (*share_card)(const engine_host* host, engine_program_card* card);

  /* These are for create. A warm interpreter has loaded a program's libraries, and later runs are forks of it. */
  /* A socket to this worker's child, if it has one that waits to become the program. Otherwise -1, and why not. */
  int32_t (*take_spare)(const engine_host* host, int32_t* pid, const char** why_not);
  /* Starts that command as the warm interpreter, if one is wanted. Null words say that there can be none. */
  void (*warm_up)(const engine_host* host, const char* const* words, const char* const* environment,
                  const char* directory);
  /* How the program was started, for `engine show`. */
  void (*started)(const engine_host* host, const char* how);
} engine_program_services;

/* ---- The entry point ---- */

typedef struct engine_plugin {
  size_t struct_size;
  uint32_t abi_version; /* ENGINE_ABI_VERSION */
  const char* name;
  const char* summary;
  const char* runtime; /* what it computes with, such as "libtorch 2.14.1", or null */
  /* A callback's options, or a model's sections of the experiment: tables named "model", "optimizer" and so on.
   * A model's "fit" adds keys to the engine's own. */
  const engine_param* const* params;
  const engine_model* model; /* one of these two */
  const engine_callback* callback;
  const void* (*extension)(const char* name, uint32_t revision); /* gives null for one it lacks */
} engine_plugin;

/* Called before the process forks: it must start no thread and touch no device. The result lives for ever. */
ENGINE_EXPORT const engine_plugin* engine_plugin_entry(void);

#ifdef __cplusplus
}
#endif

#endif
