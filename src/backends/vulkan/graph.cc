// The operations on graphs. Those that score rows have a small workgroup for each target.
#include <algorithm>
#include <bit>

#include "backends/vulkan/operations.h"
#include "backends/vulkan/runs.h"
#include "backends/vulkan/views.h"

namespace nearfield::vulkan {
namespace {

/// The shared memory that a walk needs besides its beam and its visited table.
constexpr std::size_t kOtherBytes = 2048;

/// The shader variant for a graph operation. Its workgroup is one subgroup if that is wide enough
/// for a usual adjacency list, as barriers then cost nothing.
Specialization for_graph(const Commands& commands, const compute::RowFormat& format,
                         bool among_rows) {
  Specialization variant = for_scoring(format, among_rows);
  variant.threads = std::clamp<std::uint32_t>(commands.gpu().adapter().subgroup_size, 32, 64);
  return variant;
}

/// The shader variant whose beam has room for `ef` and `detours` ineligible rows. More room means
/// fewer walks at once.
Specialization for_walks(const Commands& commands, const compute::RowFormat& format,
                         bool among_rows, std::uint32_t ef, double detours) {
  constexpr std::size_t kKeyBytes = sizeof(compute::Key) + sizeof(uint);
  Specialization variant = for_graph(commands, format, among_rows);
  const double wanted =
      commands.is_shaped_for_software() ? kLargestBeam : ef + detours + variant.threads;
  variant.beam_room =
      std::bit_ceil(static_cast<std::uint32_t>(std::clamp<double>(wanted, 128, kLargestBeam)));
  variant.visited_slots = static_cast<std::uint32_t>(std::min<std::size_t>(
      8 * variant.beam_room,
      (kSharedBytes - kOtherBytes - variant.beam_room * kKeyBytes) / sizeof(uint)));
  return variant;
}

/// An estimate of the bytes that one walk reads.
std::size_t walk_bytes(const compute::RowFormat& format, const compute::Graph& graph,
                       const Specialization& variant) {
  return std::size_t{variant.beam_room} * graph.shape.m * format.padded_bytes();
}

WalkArguments walking(const Commands& commands, const compute::RowTable& table,
                      const compute::Graph& graph, const Specialization& variant,
                      std::uint32_t ef) {
  constexpr std::size_t kMergeTurns = 48;
  const std::size_t step_turns =
      ceil_div(2 * graph.shape.m, variant.threads) *
      (usual_turns(commands, table.format()) + kMergeTurns + 2 * ef / variant.threads);
  // Leave turns for one slow rescoring, which a duplicate of the target needs.
  const std::size_t turns = commands.most_turns() - further_turns(table.format());
  WalkArguments arguments{
      .table = view_of(table),
      .graph = view_of(graph),
      .layers = graph.layers,
      .lowest_guide = 1,
      .ef = ef,
      .most_steps = static_cast<uint>(turns / std::max<std::size_t>(step_turns, 1))};
  std::ranges::copy(graph.entries, std::begin(arguments.entries));
  return arguments;
}

/// Walks with the beams in device memory. Few queries need this, so the parts are small and share
/// their scratch.
void walk_with_spilled_beams(Commands& commands, compute::Workspace& workspace,
                             const compute::WalkArgs& args, const WalkArguments& all) {
  constexpr std::size_t kMostAtOnce = 256;
  const compute::RowFormat& format = args.scan.table->format();
  Specialization variant = for_graph(commands, format, false);
  variant.spills = 1;
  variant.visited_slots = (kSharedBytes - kOtherBytes) / sizeof(uint);

  const compute::Workspace::Scope scope(workspace);
  const std::size_t count = all.queries.count;
  const std::size_t part =
      queries_per_part(commands, workspace, std::min(count, kMostAtOnce), kSpilledBeamBytes);
  WalkArguments some = all;
  some.given_up = address_of(args.given_up);
  some.spill = address_of(commands.scratch<std::byte>(workspace, part * kSpilledBeamBytes));
  for (std::size_t first = 0; first < count; first += part) {
    some.queries = part_of(all.queries, first, std::min(part, count - first));
    some.eligible = part_of(all.eligible, first);
    some.found.keys = all.found.keys + first * all.found.size * sizeof(compute::Key);
    some.redo = some.queries.wanted;
    commands.run(shaders::walk, variant, some.queries.count, some,
                 std::size_t{kSpilledBeam} * args.graph->shape.m * format.padded_bytes());
  }
}

}  // namespace

void record(Commands& commands, compute::Workspace& workspace, const compute::WalkArgs& args) {
  const compute::ScanArgs& search = args.scan;
  const compute::RowFormat& format = search.table->format();
  const bool is_filtered = search.mask || search.allow;
  const std::size_t ineligible = is_filtered ? args.graph->shape.rows : search.exclude.longest;
  // A filter that is uncorrelated with the query leaves about ef / share rows in the beam.
  const double likely = is_filtered ? 3.0 * args.ef / std::max(args.share, 1e-6) : HUGE_VAL;
  const Specialization variant = for_walks(commands, format, false, args.ef,
                                           std::min(likely, static_cast<double>(ineligible)));

  WalkArguments arguments = walking(commands, *search.table, *args.graph, variant, args.ef);
  arguments.eligible = filter_of(search);
  arguments.queries = bring_queries(commands, workspace, search);
  arguments.found = allocate_runs(commands, workspace, search.queries.count,
                                  {1, std::min<std::size_t>(search.results.width, args.ef)});
  arguments.floor = compute::floor_key(search.least_merit);
  const auto lacks_room = [&](std::size_t room) {
    return args.ef + ineligible + variant.threads > room;
  };
  const bool may_give_up = lacks_room(variant.beam_room) || commands.gpu().adapter().is_software();
  const QueriesView all = arguments.queries;
  if (may_give_up) {
    arguments.redo = address_of(commands.scratch<uint>(workspace, all.count));
  }
  // The filter may exclude the rows near a query, or pass fewer rows than was estimated. So the
  // queries whose beams overflowed try again with the largest one in shared memory, and then with
  // one in device memory.
  const auto walk = [&](const Specialization& with) {
    const bool is_last = !lacks_room(with.beam_room);
    arguments.given_up = is_last ? address_of(args.given_up) : 0;
    commands.run(shaders::walk, with, all.count, arguments, walk_bytes(format, *args.graph, with));
    arguments.queries.wanted = arguments.redo;
  };
  walk(variant);
  if (lacks_room(variant.beam_room) && variant.beam_room < kLargestBeam) {
    walk(for_walks(commands, format, false, args.ef, kLargestBeam));
  }
  if (lacks_room(kLargestBeam)) {
    walk_with_spilled_beams(commands, workspace, args, arguments);
  }
  publish(commands, arguments.found, all, search.results, compute::is_distance(format.metric));
  if (may_give_up) {
    scan(commands, workspace, search, arguments.queries);
  }
}

void record(Commands& commands, compute::Workspace& /*workspace*/, const compute::ProbeArgs& args) {
  const std::uint32_t ef = std::min(args.ef, kWidestWalk);
  const Specialization variant =
      for_walks(commands, args.table->format(), true, ef, args.mask ? 3 * ef : 0);
  WalkArguments arguments = walking(commands, *args.table, *args.graph, variant, ef);
  arguments.eligible.mask = address_of(args.mask);
  arguments.targets = address_of(args.rows);
  arguments.found = {address_of(args.found), 1, args.width};
  arguments.layer = args.layer;
  arguments.lowest_guide = args.lowest_guide;
  commands.run(shaders::probe, variant, args.count, arguments,
               walk_bytes(args.table->format(), *args.graph, variant));
}

void record(Commands& commands, compute::Workspace& workspace, const compute::LinkArgs& args) {
  const std::size_t edges = std::size_t{args.count} * args.graph->shape.m;
  const Specialization variant = for_graph(commands, args.table->format(), true);
  LinkArguments arguments{.table = view_of(*args.table),
                          .graph = view_of(*args.graph),
                          .rows = address_of(args.rows),
                          .candidates = {address_of(args.candidates), 1, args.width},
                          .edges = allocate_runs(commands, workspace, 1, {1, edges}).keys,
                          .edge_count = static_cast<uint>(edges),
                          .layer = args.layer};
  // Pruning compares each candidate with the neighbours chosen so far.
  const std::size_t m = args.graph->shape.m;
  const std::size_t candidate_bytes = m * args.table->format().padded_bytes();
  commands.run(shaders::link, variant, args.count, arguments, args.width * candidate_bytes);
  arguments.edges = sort(commands, workspace, arguments.edges, 1, edges).keys;
  commands.run(shaders::link_back, variant, edges, arguments, m * candidate_bytes);
}

void record(Commands& commands, compute::Workspace& /*workspace*/,
            const compute::SpreadArgs& args) {
  constexpr int kStepsAtOnce = 8;  // The host waits after each operation.
  for (int step = 0; step < kStepsAtOnce; ++step) {
    commands.run_threads(shaders::spread, {}, args.graph->shape.rows,
                         SpreadArguments{view_of(*args.graph), address_of(args.reached),
                                         address_of(args.followed), address_of(args.advanced)});
  }
}

void record(Commands& commands, compute::Workspace& /*workspace*/,
            const compute::SpliceArgs& args) {
  commands.run_threads(
      shaders::splice, {}, args.count,
      SpliceArguments{view_of(*args.graph), address_of(args.edges), static_cast<uint>(args.count)});
}

}  // namespace nearfield::vulkan
