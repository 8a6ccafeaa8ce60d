find_package(hwy 1.0 REQUIRED)

nearfield_layer(cpu
  SOURCES
    device.cc encode.cc hamming_scan.cc host_info.cc kernels.cc masks.cc maxsim.cc
    prefiltered_scan.cc quantize.cc row_batch.cc scan.cc scanner.cc select.cc shortlists.cc
    sifter.cc sketch.cc tasks.cc
    graph/link.cc graph/ranker.cc graph/reach.cc graph/sketch_ranker.cc graph/walk.cc
    graph/walker.cc
  USES nearfield_compute nearfield_base hwy::hwy)
