/// The whole public interface of nearfield.
#pragma once

// IWYU pragma: begin_exports
#include "nearfield/array.h"
#include "nearfield/clustering.h"
#include "nearfield/collection.h"
#include "nearfield/corpus.h"
#include "nearfield/devices.h"
#include "nearfield/error.h"
#include "nearfield/hit_table.h"
#include "nearfield/index.h"
#include "nearfield/log.h"
#include "nearfield/matrix_view.h"
#include "nearfield/prepared.h"
#include "nearfield/profile.h"
#include "nearfield/quantized.h"
#include "nearfield/query.h"
#include "nearfield/records.h"
#include "nearfield/row_filter.h"
#include "nearfield/row_set.h"
#include "nearfield/search.h"
#include "nearfield/searcher.h"
#include "nearfield/stats.h"
#include "nearfield/topk.h"
#include "nearfield/types.h"
#include "nearfield/writes.h"
// IWYU pragma: end_exports
