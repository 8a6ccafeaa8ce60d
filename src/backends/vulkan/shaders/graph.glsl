// The lists of `args.graph`, in the layout of compute/graph.h.
#ifndef NEARFIELD_GRAPH_GLSL
#define NEARFIELD_GRAPH_GLSL

uint degree_of(uint layer) { return layer == 0 ? 2 * args.graph.m : args.graph.m; }

/// `row` must be in the layer.
Address list_of(uint layer, uint row) {
  if (layer == 0) {
    return args.graph.base + 8 * uint64_t(row) * args.graph.m;
  }
  return args.graph.upper + 4 * (uint64_t(WORD(args.graph.starts, row)) + layer - 1) * args.graph.m;
}

#endif
