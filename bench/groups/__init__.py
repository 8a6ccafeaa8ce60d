"""Every group, in the order that they run. The GPU groups' targets are for an H100."""

from bench.groups import (
    cpu,
    exact,
    filters,
    graph,
    graph_cpu,
    host,
    order,
    prepare,
    routing,
    runtime,
    stores,
    sweep,
    topk,
    tune,
    writes,
)

GROUPS = (
    exact.EXACT,
    topk.TOPK,
    host.LATENCY,
    host.UPLOAD,
    order.ORDER,
    exact.SIFT,
    sweep.SWEEP,
    tune.TUNE,
    prepare.PREPARE,
    graph.GRAPH,
    routing.ROUTING,
    runtime.RUNTIME,
    cpu.CPU,
    graph_cpu.GRAPH_CPU,
    filters.FILTERS,
    writes.WRITES,
    stores.STORES,
)
