// The parts of nearfield._core. After changing a signature or a docstring, run `make stubs`.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <utility>

#include "gil.h"
#include "nearfield/corpus.h"

namespace nearfield::python {

/// Python's Corpus.
struct OwnedCorpus : Owned<Corpus> {
  OwnedCorpus(Corpus corpus, bool asked_for_auto)
      : Owned(std::move(corpus)), is_auto(asked_for_auto) {}

  bool is_auto;  ///< Whether its device was given as "auto". If so, unpickling chooses again.
};

using CorpusClass = nb::class_<OwnedCorpus>;

/// Binds a class, and tells type checkers that it is not meant to be subclassed.
template <class T, class... Extra>
nb::class_<T> final_class(nb::module_& module, const char* name, const char* doc,
                          const Extra&... extra) {
  const std::string declaration = std::string("@typing.final\nclass ") + name + "()";
  return nb::class_<T>(module, name, nb::sig(declaration.c_str()), doc, extra...);
}

/// Calls `bind`. The classes that it adds to the private `module` are shown and pickled as members
/// of `package`, and its functions explain bad calls.
void bind_as(const char* package, nb::module_& module, void (*bind)(nb::module_&));

void bind_device_array(nb::module_& module);
void bind_structs(nb::module_& module);
void bind_results(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_printed_vectors(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_collection(nb::module_& module);
/// Defined only in a build with the server.
void bind_catalog(nb::module_& module);
/// Defined only in a build with the linguistic library.
void bind_semantics(nb::module_& core);
/// Defined only in a build with the server.
void bind_server(nb::module_& module);

/// Binds Corpus, with the methods that make and describe one. The next four add more methods.
[[nodiscard]] CorpusClass bind_corpus(nb::module_& module);
void bind_search(nb::module_& module, CorpusClass& corpus);
void bind_row_set(nb::module_& module, CorpusClass& corpus);
void bind_prepared(nb::module_& module, CorpusClass& corpus);
void bind_clustering(nb::module_& module, CorpusClass& corpus);

/// Makes the functions of a module, and of its classes, raise a TypeError that names the wrong or
/// missing argument. Call it after all of them are bound.
void explain_bad_calls(nb::handle scope);

}  // namespace nearfield::python
