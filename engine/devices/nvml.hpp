#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "run/units.hpp"

namespace engine {

struct Card {
  unsigned index = 0;  ///< as nvidia-smi numbers it
  std::string uuid;
  std::string model;
  Bytes total;  ///< less what the driver keeps for itself; 0 if its memory is the host's

  bool is_unified() const { return total.is_zero(); }
};

/// A GPU that is there, and cannot be used.
struct UnusableCard {
  std::optional<unsigned> index;  ///< nothing if it is the driver that fails
  std::string uuid;
  std::string why;
};

/// How many processes a card lets in.
enum class ComputeMode { shared, exclusive, prohibited };

struct CardReading {
  Bytes used;
  /// Compute processes. In a container the ids may be the host's, and the sizes 0.
  std::map<int, Bytes> processes;
  bool lists_processes = true;
  ComputeMode mode = ComputeMode::shared;
  std::optional<double> utilization;  ///< the part of the last second or so in which it was busy
};

/// NVIDIA's management library, loaded if it is there. It opens no CUDA context.
class Nvml {
 public:
  Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  const std::vector<Card>& cards() const { return cards_; }
  const std::vector<UnusableCard>& unusable() const { return unusable_; }
  /// Why there are no cards, if there are none.
  const std::string& problem() const { return problem_; }

  /// Any thread. Nothing if the card does not answer.
  std::optional<CardReading> read(unsigned index) const;

 private:
  struct Api;

  void discover();

  std::unique_ptr<Api> api_;
  std::vector<Card> cards_;
  std::vector<UnusableCard> unusable_;
  std::string problem_;
};

}  // namespace engine
