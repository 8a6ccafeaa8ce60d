#include "gil.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "logging.h"

namespace nearfield::python {
namespace {

struct Reference {
  PyObject* object = nullptr;
  Reference* next = nullptr;
};

constinit std::atomic<Reference*> dropped{nullptr};
constinit std::atomic<bool> exiting{false};

// Kept here because PyGILState_Ensure, which would find it, crashes once the interpreter has
// exited.
constinit thread_local PyThreadState* released_state = nullptr;

// Before Python 3.14, a thread that asks an exiting interpreter for the GIL is ended by unwinding
// its stack, which C++ frames do not survive. Stop it here instead, as later versions do.
void take_gil() noexcept {
  try {
    PyEval_RestoreThread(released_state);
  } catch (...) {
    while (true) {
      std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }
}

int release_on_main_thread(void* /*unused*/) {
  release_dropped();
  return 0;
}

void drop(Reference* reference) noexcept {
  Reference* head = dropped.load();
  do {
    reference->next = head;
  } while (!dropped.compare_exchange_weak(head, reference));
  if (head == nullptr && !exiting.load()) {
    Py_AddPendingCall(release_on_main_thread, nullptr);
  }
}

}  // namespace

ReleasedGil::ReleasedGil() noexcept { released_state = PyEval_SaveThread(); }

ReleasedGil::~ReleasedGil() {
  take_gil();
  release_dropped();
  flush_log_lines();
}

HeldGil::HeldGil() noexcept { take_gil(); }

HeldGil::~HeldGil() { released_state = PyEval_SaveThread(); }

std::shared_ptr<const void> keep_alive(nb::handle object) {
  return std::shared_ptr<Reference>(new Reference{.object = object.inc_ref().ptr()}, drop);
}

void release_dropped() noexcept {
  if (dropped.load() == nullptr) {
    return;
  }
  for (Reference* next = dropped.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Reference> reference(next);
    next = reference->next;
    nb::handle(reference->object).dec_ref();
  }
}

void check_signals() {
  const HeldGil held;
  if (PyErr_CheckSignals() != 0) {
    throw nb::python_error();
  }
}

void watch_for_exit() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] { exiting.store(true); }));
}

}  // namespace nearfield::python
