// Where a collection's calls turn text into vectors. nearfield/_embedding.py does the work.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <utility>

#include "gil.h"
#include "nearfield/collection.h"

namespace nearfield::python {

namespace nb = nanobind;

/// A library object that Python owns, and the Embedder that turns its text into vectors.
template <class T>
struct WithEmbedder : Owned<T> {
  /// `value` is a T, or a shared pointer to one.
  template <class Value>
  WithEmbedder(Value value, nb::object own_embedder, bool is_function_given)
      : Owned<T>(std::move(value)),
        embedder(std::move(own_embedder)),
        has_function(is_function_given) {}

  nb::object embedder;
  bool has_function;  ///< Whether the caller gave `embed`.
};

/// For the definition of such a class. `embed` is often a method of the object that holds the
/// collection, and Python can free that cycle only if it sees `embedder`.
template <class Class>
[[nodiscard]] nb::type_slots garbage_collection() {
  const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (nb::inst_ready(self)) {
      Py_VISIT(nb::inst_ptr<Class>(self)->embedder.ptr());
    }
    return 0;
  };
  static const std::array slots{PyType_Slot{Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                                PyType_Slot{}};
  return {slots.data()};
}

/// Python's Collection.
using OwnedCollection = WithEmbedder<Collection>;

/// Returns the Embedder for these arguments of a Collection.
[[nodiscard]] nb::object make_embedder(nb::handle embed, nb::handle model);

/// Returns a vector for each text, or None if the collection has no model.
[[nodiscard]] nb::object embed_queries(nb::handle embedder, bool has_function,
                                       const CollectionInfo& info, const Strings& texts);

/// Completes the `vectors` argument of one write. A collection without a model gets it back as it
/// is. The time that this takes is deducted from the write's timeout.
class WriteEmbedding {
 public:
  WriteEmbedding(const OwnedCollection& collection, nb::handle progress, CallOptions& options)
      : collection_(collection), progress_(progress), options_(options) {}

  /// For add and upsert.
  [[nodiscard]] nb::object for_records(nb::handle vectors, const Strings& metadata);

  /// Whether an update may need new vectors, which `for_update` then gives.
  [[nodiscard]] bool changes_text(const Strings& changes, const Strings& remove_keys) const;
  [[nodiscard]] nb::object for_update(nb::handle vectors, const Strings& ids,
                                      const Strings& changes, const Strings& remove_keys);

 private:
  template <class... Arguments>
  nb::object call(const char* method, const Arguments&... arguments);

  const OwnedCollection& collection_;
  nb::handle progress_;
  CallOptions& options_;
};

void bind_embedding(nb::module_& module);

}  // namespace nearfield::python
