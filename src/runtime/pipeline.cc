#include "runtime/pipeline.h"

namespace nearfield::runtime {

// The second lane's work may read the first one's scratch, which the next call will overwrite.
Pipeline::~Pipeline() {
  try {
    if (second_) {
      first_.wait(second_->leave());
    }
  } catch (...) {
    first_.device().synchronize();
  }
}

void Pipeline::open_second_lane() {
  second_.emplace(first_.device(), std::nullopt, first_.cancellation());
  second_->wait(first_.queue().record());
}

void Pipeline::finish() {
  for (const std::size_t lane : {turn_, 1 - turn_}) {
    if (lane == 1 && second_) {
      second_->finish();
    } else if (lane == 0 && done_) {
      first_.finish();
    }
    report(std::exchange(ends_[lane], 0));
  }
}

}  // namespace nearfield::runtime
