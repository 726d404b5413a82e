#pragma once

#include <cmath>
#include <cstring>

#include "checkpoint/safetensors.hpp"
#include "support/sandbox.hpp"
#include "text/sha256.hpp"

// Experiments that several tests start from. Each ends inside a table that more keys can follow, as it says.
namespace engine::test {

/// For a test that counts a worker's bytes.
inline void needs_true_sizes() {
#ifdef __SANITIZE_THREAD__
  SKIP("ThreadSanitizer's shadow memory multiplies what a worker holds");
#endif
}

/// Ends inside [fit].
inline std::string replay(const std::string& metrics, int epochs, const std::string& more_model = "") {
  return fmt("[model]\nplugin = 'replay'\nmetrics = {{ {} }}\n{}\n[fit]\nepochs = {}\n", metrics, more_model, epochs);
}

/// Goes on until it is told otherwise. Ends inside [fit].
inline std::string endless(int steps_per_epoch = 1000000) {
  return replay("loss = [1.0], val_loss = [1.0]", 1000000,
                fmt("steps_per_epoch = {}\nstep_time = '2ms'", steps_per_epoch));
}

/// The test model that misbehaves to order. Ends inside [fit].
inline std::string unruly(const std::string& keys, int epochs = 1) {
  return fmt("[model]\nplugin = 'unruly'\n{}\n[fit]\nepochs = {}\n", keys, epochs);
}

inline std::string callback(const std::string& plugin, const std::string& options = "") {
  return fmt("\n[[callbacks]]\nplugin = '{}'\n{}\n", plugin, options);
}

/// Fashion-MNIST, or where only its test set can travel, that.
inline std::string real_data() {
  const std::string folder = variable(current_environment(), "ENGINE_TEST_DATA");
  return folder.empty() ? "fashion-mnist" : folder;
}

/// Ends inside [fit].
inline std::string network(const std::string& layers, const std::string& fit, double validation_split = 0.02) {
  return fmt("[model]\nplugin = 'sequential'\nlayers = [{}]\n[data]\nsource = '{}'\nvalidation_split = {}\n[fit]\n{}\n",
             layers, real_data(), validation_split, fit);
}

inline std::string mlp_layers(int width) {
  return fmt(
      "{{ type = 'flatten' }}, {{ type = 'dense', units = {}, activation = 'relu', name = 'hidden' }}, {{ type = "
      "'dense', units = 10 }}",
      width);
}

inline std::string cnn_layers(int filters) {
  return fmt(
      "{{ type = 'conv2d', filters = {0}, kernel_size = 3, activation = 'relu', name = 'conv' }}, {{ type = "
      "'batch_normalization', name = 'norm' }},"
      "{{ type = 'max_pooling2d' }}, {{ type = 'conv2d', filters = {0}, kernel_size = 3, activation = 'relu' }},"
      "{{ type = 'flatten' }}, {{ type = 'dropout', rate = 0.3 }}, {{ type = 'dense', units = 10, name = 'head' }}",
      filters);
}

/// The test model on the libtorch layer. Ends inside [fit].
inline std::string two_headed(const std::string& keys = "") {
  return fmt(
      "[model]\nplugin = 'two_headed'\n{}\n[data]\nsource = '{}'\nvalidation_split = 0.02\n[fit]\nepochs = "
      "2\nsteps_per_epoch = 100\n",
      keys, real_data());
}

inline std::string weights_of(const Json& run) {
  return sha256(read_file(fs::path(run["dir"].text()) / "weights.safetensors"));
}

/// The largest difference between two runs' final weights.
inline double weights_gap(const Json& one, const Json& other) {
  SafetensorsReader first(fs::path(one["dir"].text()) / "weights.safetensors");
  SafetensorsReader second(fs::path(other["dir"].text()) / "weights.safetensors");
  const auto ours = first.arrays_under("");
  const auto theirs = second.arrays_under("");
  double gap = 0;
  for (size_t array = 0; ours[array] != nullptr; ++array) {
    for (size_t at = 0; ours[array]->dtype == ENGINE_DTYPE_F32 && at < ours[array]->bytes; at += sizeof(float)) {
      float a = 0;
      float b = 0;
      std::memcpy(&a, static_cast<const char*>(ours[array]->data) + at, sizeof a);
      std::memcpy(&b, static_cast<const char*>(theirs.at(array)->data) + at, sizeof b);
      gap = std::isnan(a - b) ? HUGE_VAL : std::max<double>(gap, std::abs(a - b));
    }
  }
  return gap;
}

/// A small CNN with dropout and no batch norm, under plain SGD, which does not magnify rounding. Ends inside [fit].
inline std::string splittable(int batch_size, double dropout = 0.3) {
  const std::string layers = fmt(
      "{{ type = 'conv2d', filters = 4, kernel_size = 3, activation = 'tanh' }}, {{ type = 'dropout', rate = {0} }},"
      "{{ type = 'flatten' }}, {{ type = 'dense', units = 16, activation = 'tanh' }}, {{ type = 'dropout', rate = {0} "
      "}},"
      "{{ type = 'dense', units = 10 }}",
      dropout);
  return "optimizer = { type = 'sgd', learning_rate = 0.05, momentum = 0.5 }\n" +
         network(layers, fmt("batch_size = {}\nepochs = 2\nsteps_per_epoch = 10", batch_size), 0.005);
}

/// The one weight of `replay` and `unruly`: the epoch in which it last trained.
inline int64_t epoch_in(const fs::path& weights) {
  SafetensorsReader file(weights);
  int64_t epoch = 0;
  std::memcpy(&epoch, file.arrays_under("epoch").front()->data, sizeof epoch);
  return epoch;
}

inline fs::path folder_of(const Json& run) { return run["dir"].text(); }
inline fs::path work_of(const Json& run) { return run["workdir"].text(); }

}  // namespace engine::test
