#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <boost/context/stack_context.hpp>
#include <cstddef>

namespace nearfield::emulator {

/// A stack and a place in it to go on from. Unlike boost::context::fiber it tells AddressSanitizer
/// about each switch, and can be restarted without being unwound.
class Fiber {
 public:
  /// Stands for the stack of the thread that switches away from it.
  Fiber() = default;
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  /// The next switch to this fiber calls `body`, which must never return.
  void restart(void (*body)());

  /// Forgets the frames of a fiber that will not be resumed.
  void abandon();

  /// Suspends this fiber, which must be the running one, until another switches back to it.
  void switch_to(Fiber& next);

 private:
  using Transfer = boost::context::detail::transfer_t;

  static void enter(Transfer from);
  static Transfer arrive(Transfer from);

  boost::context::stack_context stack_;
  const void* bottom_ = nullptr;
  std::size_t size_ = 0;
  boost::context::detail::fcontext_t context_ = nullptr;
  void (*body_)() = nullptr;
  Fiber* next_ = nullptr;
  bool has_started_ = true;
};

}  // namespace nearfield::emulator
