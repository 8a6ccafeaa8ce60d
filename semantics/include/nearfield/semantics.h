/// The public interface of the linguistic library: who did what to whom, in parsed English.
#pragma once

// IWYU pragma: begin_exports
#include "nearfield/semantics/analysis.h"
#include "nearfield/semantics/analyzer.h"
#include "nearfield/semantics/clause_index.h"
#include "nearfield/semantics/sentences.h"
#include "nearfield/semantics/training.h"
// IWYU pragma: end_exports
