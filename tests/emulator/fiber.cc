#include "emulator/fiber.h"

#include <sanitizer/asan_interface.h>

#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdint>
#include <utility>

// This file is never instrumented, so only the link tells whether AddressSanitizer is there.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __asan_unpoison_memory_region

/// The emulator's fibers are too many and too short-lived to have a fake stack each.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=0"; }

namespace nearfield::emulator {
namespace {

/// Enough for a sanitizer to print its report.
constexpr std::size_t kStackSize = std::size_t{256} << 10;

bool is_sanitized() { return __sanitizer_start_switch_fiber != nullptr; }

}  // namespace

Fiber::~Fiber() {
  if (stack_.sp != nullptr) {
    abandon();
    boost::context::protected_fixedsize_stack(kStackSize).deallocate(stack_);
  }
}

void Fiber::restart(void (*body)()) {
  if (stack_.sp == nullptr) {
    stack_ = boost::context::protected_fixedsize_stack(kStackSize).allocate();
    size_ = kStackSize;
    bottom_ = static_cast<std::byte*>(stack_.sp) - size_;
  }
  // Stacks that all began at a page's end would compete for the same few sets of the cache.
  const std::size_t stagger = reinterpret_cast<std::uintptr_t>(bottom_) / kStackSize % 61 * 64;
  body_ = body;
  has_started_ = false;
  context_ = boost::context::detail::make_fcontext(static_cast<std::byte*>(stack_.sp) - stagger,
                                                   size_ - stagger, enter);
}

void Fiber::abandon() {
  if (is_sanitized()) {
    __asan_unpoison_memory_region(bottom_, size_);
  }
}

void Fiber::switch_to(Fiber& next) {
  if (is_sanitized()) {
    __sanitizer_start_switch_fiber(nullptr, next.bottom_, next.size_);
  }
  next_ = &next;
  // A jump leaves the processor's stack of return addresses one off, and then every return is
  // mispredicted. `arrive` on top of the other stack really returns.
  if (std::exchange(next.has_started_, true)) {
    boost::context::detail::ontop_fcontext(next.context_, this, arrive);
  } else {
    boost::context::detail::jump_fcontext(next.context_, this);
  }
}

void Fiber::enter(Transfer from) {
  arrive(from);
  static_cast<Fiber*>(from.data)->next_->body_();
}

Fiber::Transfer Fiber::arrive(Transfer from) {
  Fiber& previous = *static_cast<Fiber*>(from.data);
  previous.context_ = from.fctx;
  if (is_sanitized()) {
    __sanitizer_finish_switch_fiber(nullptr, &previous.bottom_, &previous.size_);
  }
  return from;
}

}  // namespace nearfield::emulator
