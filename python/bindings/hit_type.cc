#include "hit_type.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "imports.h"

namespace nearfield::python {
namespace {

enum HitField : std::uint8_t { kId, kScore, kMetadata, kVector, kHitFields };

/// The id's text and then the metadata's follow it in memory. Its size counts their bytes.
struct HitObject {
  PyVarObject header;
  /// The fields that were assigned, and the metadata once it has been decoded. Others are null.
  std::array<PyObject*, kHitFields> objects;
  float score;
  std::uint32_t id_size;

  [[nodiscard]] char* text() noexcept { return reinterpret_cast<char*>(this + 1); }
};

HitObject& as_hit(PyObject* self) noexcept { return *reinterpret_cast<HitObject*>(self); }

/// Steals the reference to `value`.
void store_field(PyObject* self, HitField field, PyObject* value) noexcept {
  if (PyObject_GC_IsTracked(self) == 0) {
    PyObject_GC_Track(self);
  }
  Py_XDECREF(std::exchange(as_hit(self).objects[field], value));
}

/// Returns a new reference, or null with an error set. The hit keeps the dict, so changes to it
/// last.
PyObject* decode_metadata(PyObject* self) noexcept {
  HitObject& hit = as_hit(self);
  const Py_ssize_t size = Py_SIZE(self) - hit.id_size;
  nb::object metadata;
  if (size == 0) {
    metadata = nb::steal(PyDict_New());
  } else if (const nb::object json =
                 nb::steal(PyUnicode_FromStringAndSize(hit.text() + hit.id_size, size))) {
    metadata = nb::steal(PyObject_CallOneArg(imports().decode_metadata.ptr(), json.ptr()));
  }
  if (!metadata.is_valid()) {
    return nullptr;
  }
  if (hit.objects[kMetadata] == nullptr) {  // Another thread may have decoded it meanwhile.
    store_field(self, kMetadata, metadata.release().ptr());
  }
  return Py_NewRef(hit.objects[kMetadata]);
}

template <HitField kField>
PyObject* get_field(PyObject* self, void* /*closure*/) noexcept {
  HitObject& hit = as_hit(self);
  if (hit.objects[kField] != nullptr) {
    return Py_NewRef(hit.objects[kField]);
  }
  switch (kField) {
    case kId:
      return PyUnicode_FromStringAndSize(hit.text(), hit.id_size);
    case kScore:
      return PyFloat_FromDouble(hit.score);
    case kMetadata:
      return decode_metadata(self);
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
  store_field(self, kField, Py_NewRef(value));
  return 0;
}

template <HitField kField>
constexpr PyGetSetDef field_named(const char* name) {
  return {name, get_field<kField>, set_field<kField>, nullptr, nullptr};
}

int traverse_hit(PyObject* self, visitproc visit, void* arg) noexcept {
  Py_VISIT(Py_TYPE(self));
  for (PyObject* object : as_hit(self).objects) {
    Py_VISIT(object);
  }
  return 0;
}

int clear_hit(PyObject* self) noexcept {
  for (PyObject*& object : as_hit(self).objects) {
    Py_XDECREF(std::exchange(object, nullptr));
  }
  return 0;
}

void free_hit(PyObject* self) noexcept {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  clear_hit(self);
  type->tp_free(self);
  Py_DECREF(type);
}

}  // namespace

void bind_hit_fields(nb::module_& module) {
  static std::array fields{field_named<kId>("id"), field_named<kScore>("score"),
                           field_named<kMetadata>("metadata"), field_named<kVector>("vector"),
                           PyGetSetDef{}};
  std::array slots{PyType_Slot{Py_tp_getset, fields.data()},
                   PyType_Slot{Py_tp_traverse, reinterpret_cast<void*>(traverse_hit)},
                   PyType_Slot{Py_tp_clear, reinterpret_cast<void*>(clear_hit)},
                   PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(free_hit)}, PyType_Slot{}};
  PyType_Spec spec{.name = "nearfield._core._HitFields",
                   .basicsize = sizeof(HitObject),
                   .itemsize = 1,
                   .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                   .slots = slots.data()};
  const nb::object type = nb::steal(PyType_FromSpec(&spec));
  if (!type.is_valid()) {
    throw nb::python_error();
  }
  module.attr("_HitFields") = type;
}

nb::object make_hit(std::string_view id, float score, std::string_view metadata) {
  metadata.remove_prefix(metadata == "{}" ? metadata.size() : metadata.find('{'));
  HitObject* hit =
      PyObject_GC_NewVar(HitObject, reinterpret_cast<PyTypeObject*>(imports().hit.ptr()),
                         std::ssize(id) + std::ssize(metadata));
  if (hit == nullptr) {
    throw nb::python_error();
  }
  hit->objects = {};
  hit->score = score;
  hit->id_size = static_cast<std::uint32_t>(id.size());
  std::ranges::copy(metadata, std::ranges::copy(id, hit->text()).out);
  return nb::steal(reinterpret_cast<PyObject*>(hit));
}

}  // namespace nearfield::python
