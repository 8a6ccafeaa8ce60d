// The parts of nearfield._core. python/nearfield/_core.pyi states their types.
#pragma once

#include <nanobind/nanobind.h>

#include <utility>

#include "gil.h"
#include "nearfield/corpus.h"

namespace nearfield::python {

/// Python's Corpus.
struct OwnedCorpus : Owned<Corpus> {
  OwnedCorpus(Corpus corpus, bool asked_for_auto)
      : Owned(std::move(corpus)), is_auto(asked_for_auto) {}

  bool is_auto;  ///< Whether its device was given as "auto", which unpickling then resolves anew.
};

using CorpusClass = nb::class_<OwnedCorpus>;

void bind_device_array(nb::module_& module);
void bind_records(nb::module_& module);
void bind_results(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_runtime(nb::module_& module);
void bind_collection(nb::module_& module);
/// Only in a build with the linguistic library.
void bind_semantics(nb::module_& core);

/// The class Corpus, with the methods that make and describe one. The others add to it.
[[nodiscard]] CorpusClass bind_corpus(nb::module_& module);
void bind_search(nb::module_& module, CorpusClass& corpus);
void bind_row_set(nb::module_& module, CorpusClass& corpus);
void bind_prepared(nb::module_& module, CorpusClass& corpus);

/// Has the functions of a module and of its classes raise a plain TypeError for arguments that do
/// not fit. Call it when all of them are bound.
void explain_bad_calls(nb::handle scope);

}  // namespace nearfield::python
