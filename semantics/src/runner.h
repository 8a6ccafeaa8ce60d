#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "input/batch.h"
#include "model/model.h"
#include "runtime/registry.h"

namespace nearfield::semantics {

/// Runs a model on its device, or under "auto" wherever that is quicker. Thread-safe.
class Runner {
 public:
  /// Throws for a device that is missing, or has no kernel.
  Runner(Model model, const std::string& device);

  [[nodiscard]] const Model& model() const noexcept { return model_; }

  /// Writes a finding for each predicate. Returns the device that did the work.
  const compute::Device& run(const detail::Batch& batch, Finding* findings,
                             Cancellation& cancellation) const;

 private:
  /// The model's tables on a device. Even the CPU has a copy, for the sake of huge pages.
  struct Resident {
    std::vector<compute::Buffer> tables;
    Lexicon lexicon{};
  };

  [[nodiscard]] Resident copy_to(compute::Device& device) const;
  [[nodiscard]] std::shared_ptr<const Resident> resident() const;
  void run_on_gpu(const detail::Batch& batch, Finding* findings, Cancellation& cancellation) const;
  [[nodiscard]] bool try_gpu(const detail::Batch& batch, Finding* findings,
                             Cancellation& cancellation) const;

  Model model_;
  Resident on_host_;
  runtime::DeviceChoice choice_;
  mutable std::shared_ptr<const Resident> resident_;  ///< Guarded by fork_safe_mutex(this).
};

}  // namespace nearfield::semantics
