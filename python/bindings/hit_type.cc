#include "hit_type.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include "imports.h"

namespace nearfield::python {
namespace {

enum HitField : std::uint8_t { kId, kScore, kMetadata, kVector, kVectors, kGroup, kHitFields };

using HitObjects = std::array<PyObject*, kHitFields>;

struct HitObject {
  PyObject header;
  const HitPage::Entry* entry;  ///< Null in a hit that Python code made.
  /// The fields that were assigned, and the metadata once it has been decoded; null for the others.
  /// The array is made with the first of them.
  HitObjects* objects;
};

HitObject& as_hit(PyObject* self) noexcept { return *reinterpret_cast<HitObject*>(self); }

PyTypeObject* hit_class() noexcept { return reinterpret_cast<PyTypeObject*>(imports().hit.ptr()); }

/// Dead hits, for reuse: allocating and freeing one costs more than reading it. As with CPython's
/// own free lists, they are linked through their type pointers. Guarded by the GIL.
class FreeList {
 public:
  /// Returns whether it took the hit, which must not be tracked.
  bool push(PyObject* hit) noexcept {
    constexpr std::size_t kMostHits = std::size_t{1} << 17;  // 6 MB.
    if (size_ == kMostHits || Py_TYPE(hit) != hit_class()) {
      return false;
    }
    Py_SET_TYPE(hit, reinterpret_cast<PyTypeObject*>(std::exchange(first_, hit)));
    ++size_;
    return true;
  }

  /// Returns a new reference to a hit whose fields are not set, or null with an error set.
  PyObject* allocate() noexcept {
    if (first_ == nullptr) {
      return PyObject_GC_New(PyObject, hit_class());
    }
    --size_;
    auto* next = reinterpret_cast<PyObject*>(Py_TYPE(first_));
    return PyObject_Init(std::exchange(first_, next), hit_class());
  }

 private:
  PyObject* first_ = nullptr;
  std::size_t size_ = 0;
};

FreeList free_hits;
/// Interned, as are the names in Python code.
PyObject* id_name = nullptr;
PyObject* score_name = nullptr;

PyObject* stored_field(PyObject* self, HitField field) noexcept {
  const HitObjects* objects = as_hit(self).objects;
  return objects != nullptr ? (*objects)[field] : nullptr;
}

/// Returns false with an error set if there is no memory.
bool store_field(PyObject* self, HitField field, PyObject* value) noexcept {
  HitObjects*& objects = as_hit(self).objects;
  if (objects == nullptr) {
    objects = static_cast<HitObjects*>(PyMem_Calloc(1, sizeof(HitObjects)));
  }
  if (objects == nullptr) {
    PyErr_NoMemory();
    return false;
  }
  if (PyObject_GC_IsTracked(self) == 0) {
    PyObject_GC_Track(self);
  }
  Py_XDECREF(std::exchange((*objects)[field], Py_NewRef(value)));
  return true;
}

// Like the C API, the next three return a new reference, or null with an error set.

PyObject* make_string(std::string_view text) noexcept {
  return PyUnicode_FromStringAndSize(text.data(), static_cast<Py_ssize_t>(text.size()));
}

/// The hit keeps the dict, so that changes to it last.
PyObject* decode_metadata(PyObject* self, std::string_view text) noexcept {
  text.remove_prefix(text.find('{'));
  const nb::object json = nb::steal(make_string(text));
  const nb::object metadata = nb::steal(
      json.is_valid() ? PyObject_CallOneArg(imports().decode_metadata.ptr(), json.ptr()) : nullptr);
  // Another thread may have decoded it meanwhile.
  if (!metadata.is_valid() ||
      (stored_field(self, kMetadata) == nullptr && !store_field(self, kMetadata, metadata.ptr()))) {
    return nullptr;
  }
  return Py_NewRef(stored_field(self, kMetadata));
}

template <HitField kField>
PyObject* get_field(PyObject* self, void* /*closure*/) noexcept {
  if (PyObject* stored = stored_field(self, kField)) {
    return Py_NewRef(stored);
  }
  const HitPage::Entry* entry = as_hit(self).entry;
  if (entry == nullptr && kField < kVectors) {
    PyErr_SetString(PyExc_AttributeError, "this Hit has not been initialised");
    return nullptr;
  }
  switch (kField) {
    case kId:
      return make_string(entry->id());
    case kScore:
      return PyFloat_FromDouble(entry->score);
    case kMetadata:
      return decode_metadata(self, entry->metadata());
    default:
      return Py_NewRef(Py_None);
  }
}

template <HitField kField>
int set_field(PyObject* self, PyObject* value, void* /*closure*/) noexcept {
  if (value == nullptr) {
    PyErr_SetString(PyExc_AttributeError, "a Hit's fields cannot be deleted");
    return -1;
  }
  return store_field(self, kField, value) ? 0 : -1;
}

template <HitField kField>
constexpr PyGetSetDef field_named(const char* name) {
  return {name, get_field<kField>, set_field<kField>, nullptr, nullptr};
}

/// Skips the search for the descriptor, for the two fields that are read most.
PyObject* get_attribute(PyObject* self, PyObject* name) noexcept {
  if (Py_TYPE(self) == hit_class() && (name == id_name || name == score_name)) {
    return name == id_name ? get_field<kId>(self, nullptr) : get_field<kScore>(self, nullptr);
  }
  return PyObject_GenericGetAttr(self, name);
}

int traverse_hit(PyObject* self, visitproc visit, void* arg) noexcept {
  Py_VISIT(Py_TYPE(self));
  for (const HitField field : {kId, kScore, kMetadata, kVector, kVectors, kGroup}) {
    Py_VISIT(stored_field(self, field));
  }
  return 0;
}

int clear_hit(PyObject* self) noexcept {
  if (HitObjects* objects = std::exchange(as_hit(self).objects, nullptr)) {
    for (PyObject* object : *objects) {
      Py_XDECREF(object);
    }
    PyMem_Free(objects);
  }
  return 0;
}

void free_hit(PyObject* self) noexcept {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  clear_hit(self);
  if (const HitPage::Entry* entry = as_hit(self).entry) {
    entry->page->release();
  }
  if (!free_hits.push(self)) {
    type->tp_free(self);
  }
  Py_DECREF(type);
}

}  // namespace

void bind_hit_fields(nb::module_& module) {
  id_name = PyUnicode_InternFromString("id");
  score_name = PyUnicode_InternFromString("score");
  static std::array fields{field_named<kId>("id"),
                           field_named<kScore>("score"),
                           field_named<kMetadata>("metadata"),
                           field_named<kVector>("vector"),
                           field_named<kVectors>("_vectors"),
                           field_named<kGroup>("group"),
                           PyGetSetDef{}};
  std::array slots{PyType_Slot{Py_tp_getset, fields.data()},
                   PyType_Slot{Py_tp_getattro, reinterpret_cast<void*>(get_attribute)},
                   PyType_Slot{Py_tp_traverse, reinterpret_cast<void*>(traverse_hit)},
                   PyType_Slot{Py_tp_clear, reinterpret_cast<void*>(clear_hit)},
                   PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(free_hit)},
                   PyType_Slot{}};
  PyType_Spec spec{.name = "nearfield._core._HitFields",
                   .basicsize = sizeof(HitObject),
                   .itemsize = 0,
                   .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                   .slots = slots.data()};
  const nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type.is_valid()) {
    throw nb::python_error();
  }
  module.attr("_HitFields") = type;
}

// Hit adds nothing to free, so it can skip the slower deallocator that Python gives every subclass.
void finish_hit_class() noexcept { hit_class()->tp_dealloc = free_hit; }

// It reads no entry: other threads have just written those, so each would be a cache miss.
nb::object HitMaker::next(std::size_t count) {
  auto* type = reinterpret_cast<PyTypeObject*>(imports().hits.ptr());
  nb::object hits = nb::steal(type->tp_alloc(type, 0));
  const nb::object list = nb::steal(PyList_New(static_cast<Py_ssize_t>(count)));
  if (!hits.is_valid() || !list.is_valid()) {
    throw nb::python_error();
  }
  for (std::size_t i = 0; i < count; ++i) {
    if (taken_ == pages_.front()->entries().size()) {
      pages_ = pages_.subspan(1);
      taken_ = 0;
    }
    PyObject* hit = free_hits.allocate();
    if (hit == nullptr) {
      throw nb::python_error();
    }
    pages_.front()->retain();
    as_hit(hit).entry = &pages_.front()->entries()[taken_++];
    as_hit(hit).objects = nullptr;
    PyList_SET_ITEM(list.ptr(), static_cast<Py_ssize_t>(i), hit);
  }
  if (PyList_SetSlice(hits.ptr(), 0, 0, list.ptr()) != 0) {
    throw nb::python_error();
  }
  return hits;
}

}  // namespace nearfield::python
