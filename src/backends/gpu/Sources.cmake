# The sources that every GPU platform shares.
set(nearfield_gpu_sources
  batch_scan.cc device.cc handles.cc launch_limit.cc launcher.cc queue.cc scan.cc speeds.cc table.cc
  graph/link.cu graph/reach.cu graph/walk.cu
  kernels/direct_scan.cu kernels/encode.cu kernels/expand.cu kernels/filter.cu kernels/masks.cu
  kernels/quantize.cu kernels/refine.cu kernels/score.cu kernels/select.cu kernels/settle.cu
  kernels/sort.cu)
list(TRANSFORM nearfield_gpu_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
