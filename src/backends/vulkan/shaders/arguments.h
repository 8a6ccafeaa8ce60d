// What the host and the shaders agree on, in the language that C++ and GLSL have in common.
//
// Shaders read a struct in the scalar layout, which is C++'s as long as no struct needs padding at
// its end. An address of 0 stands for "none", and a uint for a bool.
#ifndef NEARFIELD_VULKAN_ARGUMENTS_H
#define NEARFIELD_VULKAN_ARGUMENTS_H

#ifdef __cplusplus
#include <cstdint>

// NOLINTBEGIN(readability-identifier-naming)
namespace nearfield::vulkan {

using uint = std::uint32_t;
using Address = std::uint64_t;
using Atomics = Address;
using std::int64_t;
using std::uint64_t;
#else
#define Address uint64_t  // NOLINT
/// An atomic operation translates to Metal only if its pointer is loaded, and not computed.
layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Atomics { uint at[]; };
#endif

/// Threads of a workgroup, in every shader but those that walk or link a graph.
const uint kGroupSize = 128;
/// The keys that a workgroup holds while it selects, for all of its queries together.
const uint kPoolKeys = 2048;
/// The longest list that one workgroup selects or sorts.
const uint kTileKeys = 1024;
/// The keys of a walk that has outgrown shared memory, and their bytes with a word of flags each.
const uint kSpilledBeam = 16384;
const uint kSpilledBeamBytes = 12 * kSpilledBeam;
const uint kMostCandidates = 512;
const uint kMostLayers = 16;
const uint kGuideWidth = 4;

/// These match the values of Metric and DType.
const uint kCosine = 0, kDot = 1, kEuclidean = 2;
const uint kF16 = 0, kBF16 = 1, kF32 = 2, kF64 = 3, kI8 = 4, kI64 = 7, kU8 = 8, kU64 = 11,
           kBool = 12;
/// These match the values of compute::Defect and compute::MaskArgs::Source.
const uint kNotFinite = 1, kZero = 2, kTooLarge = 3, kTooLargeToCompress = 4, kTooSmall = 5;
const uint kRowNumbers = 0, kFlags = 1, kBits = 2;
/// Statuses of a query.
const int kStatusOk = 0, kStatusBadQuery = 1, kStatusBadRowNumber = 2, kStatusSkipped = -1;

/// What a shader reports if the driver has not run it as written.
const uint kLoopsCutShort = 1, kTeamsScattered = 2;

/// The push constants.
struct Dispatch {
  Address complaint;  ///< Out: a uint, one of the above.
  uint first_group;
  uint end_group;  ///< The grid may have more workgroups, which do nothing.
  uint two_bits;
};

struct BlockView {
  Address vectors;
  Address norms;
  uint64_t stride;
  uint first_row;
  uint rows;
};

struct TableView {
  BlockView first;
  Address blocks;       ///< All the blocks, if there are several.
  Address centre;       ///< For codes: the codebook's centre.
  uint centre_squares;  ///< The bits of a float.
  uint width;
  uint block_count;
  uint rows;
  uint dim;
  uint metric;
};

struct ElementsView {
  Address data;
  uint64_t rows;
  uint64_t cols;
  int64_t row_stride;
  int64_t col_stride;
};

struct QueriesView {
  Address vectors;
  Address norms;
  Address status;
  Address call_status;
  Address wanted;  ///< Optional: a uint for each query. Those with 0 are skipped.
  uint count;
  uint stride;  ///< In bytes.
};

struct ListsView {
  Address offsets;
  Address ends;
  Address rows;
};

struct FilterView {
  Address mask;
  ListsView allow;
  ListsView exclude;
};

/// `lists` sorted lists for each query, each of `size` keys and padded with kNoKey.
struct RunsView {
  Address keys;
  uint lists;
  uint size;
};

/// How the workgroups of a scan or a selection divide their work.
struct SlicesView {
  RunsView runs;  ///< Out: a list for each slice.
  uint64_t floor;
  uint positions;
  uint slice_positions;
  uint capacity;  ///< The size of each query's part of the pool: a power of two.
  uint query_groups;
};

struct GraphView {
  Address base;
  Address upper;
  Address starts;
  uint rows;
  uint m;
};

struct EncodeArguments {
  ElementsView source;
  Address vectors;
  Address norms;
  Address status;
  Atomics first_defect;  ///< A uint: the first bad row, and its Defect in the low three bits.
  uint stride;
  uint normalize;
  uint reject_zero;
  uint reject_tiny;
  float code_limit;
  uint padding;
};

struct QuantizeArguments {
  TableView table;
  Address vectors;
  Address codes;
  Address norms;
  uint count;
  uint vector_bytes;
  uint code_bytes;
  uint makes_targets;
  float stretch;  ///< The factor for a vector's part along the centre.
  uint padding;
};

struct DefectArguments {
  Address found;  ///< As EncodeArguments::first_defect.
  Address word;   ///< A compute::DefectWord.
  uint64_t first_row;
};

struct DecodeArguments {
  TableView table;
  ElementsView rows;
  Address vectors;
  uint normalize;
  float stretch;  ///< For codes: the factor for a residual's part along the centre.
};

struct MaskArguments {
  ElementsView source;
  Atomics bits;
  Address call_status;
  uint64_t items;
  uint row_count;
  uint kind;
  uint value;
};

struct ListKeysArguments {
  ElementsView source;
  Address keys;
  Address status;
  uint row_count;
  uint skip_padding;
};

struct ListRowsArguments {
  RunsView runs;
  ListsView lists;
  uint64_t first_query;
  uint count;
  uint cols;
};

struct ScanArguments {
  TableView table;
  QueriesView queries;
  FilterView eligible;
  SlicesView slices;
};

struct ScoreArguments {
  TableView table;
  QueriesView queries;
  Address scores;
};

struct ReadArguments {
  TableView table;
  Address sink;
};

struct SelectArguments {
  ElementsView scores;
  SlicesView slices;
  uint largest;
};

struct SortArguments {
  Address keys;
  RunsView runs;
  uint cols;
};

struct MergeArguments {
  RunsView from;
  RunsView to;
  Address wanted;
  uint count;
  uint fan_in;
};

struct PublishArguments {
  RunsView runs;
  QueriesView queries;
  Address rows;
  Address scores;
  Address counts;
  Address status;
  uint width;
  uint lower_is_better;
};

struct WalkArguments {
  TableView table;
  GraphView graph;
  FilterView eligible;
  QueriesView queries;  ///< A probe has only their count.
  Address targets;      ///< A probe's rows.
  RunsView found;
  Address redo;      ///< Out: a uint for each query, 1 if its walk gave up.
  Atomics given_up;  ///< In and out: a uint that counts those.
  Address spill;     ///< Scratch: kSpilledBeamBytes for each workgroup, if beams spill.
  uint64_t floor;
  uint entries[kMostLayers];
  uint layers;
  uint layer;
  uint lowest_guide;
  uint ef;
  uint most_steps;
};

struct LinkArguments {
  TableView table;
  GraphView graph;
  Address rows;
  RunsView candidates;
  Address edges;  ///< The reverse edges, each as the key ~edge: out, or in and sorted.
  uint edge_count;
  uint layer;
};

struct SpreadArguments {
  GraphView graph;
  Atomics reached;
  Atomics followed;
  Address advanced;
};

struct SpliceArguments {
  GraphView graph;
  Address edges;
  uint count;
};

#ifdef __cplusplus
}  // namespace nearfield::vulkan
// NOLINTEND(readability-identifier-naming)
#endif

#endif
