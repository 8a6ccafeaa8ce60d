#pragma once

#include "base/background.h"

namespace nearfield::test {

/// While it lives, no background thread starts, so a collection links and compacts only within
/// calls such as `settle` and `close`. Tests that count or fail steps need that.
class HeldThreads {
 public:
  HeldThreads() { hold_background_threads(true); }
  HeldThreads(const HeldThreads&) = delete;
  HeldThreads& operator=(const HeldThreads&) = delete;
  ~HeldThreads() { hold_background_threads(false); }
};

}  // namespace nearfield::test
