# The sources that every GPU platform shares.
set(nearfield_gpu_sources
  device.cc handles.cc launch_limit.cc launcher.cc queue.cc scan.cc speeds.cc table.cc
  batch/batch_scan.cc batch/expand.cu batch/prefilter.cu batch/refine.cu batch/settle.cu
  batch/gathered_scan.cc batch/phases.cc
  batch/sketch_pass.cc batch/sketch_prefilter.cu batch/sketch_refine.cu
  graph/link.cu graph/reach.cu graph/triage.cc graph/walk.cu
  kernels/direct_scan.cu kernels/encode.cu kernels/masks.cu kernels/passing.cu kernels/quantize.cu
  kernels/score.cu kernels/select.cu kernels/sort.cu
  maxsim/maxima.cu maxsim/maxsim.cu
  sketch/sketch_rows.cu sketch/sketch_scan.cu)
list(TRANSFORM nearfield_gpu_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
