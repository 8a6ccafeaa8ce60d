# Tests the functions of Gpus.cmake, with a stand-in for nvidia-smi. Run it with `cmake -P`.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/Gpus.cmake)

set(folder ${CMAKE_CURRENT_BINARY_DIR}/nvidia-smi-stand-in)
set(ENV{PATH} "${folder}:$ENV{PATH}")

# <printed> is what nvidia-smi prints.
function(expect toolkit_version processor printed expected)
  file(WRITE ${folder}/nvidia-smi "#!/bin/sh\necho '${printed}'\n")
  file(CHMOD ${folder}/nvidia-smi PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  nearfield_find_nvidia_gpus(gpus)
  nearfield_all_cuda_architectures(all ${toolkit_version} ${processor})
  nearfield_narrow_cuda_architectures(chosen "${all}" "${gpus}")
  if(NOT chosen STREQUAL expected)
    message(SEND_ERROR "CUDA ${toolkit_version} gives ${chosen} for ${gpus}, and not ${expected}")
  endif()
endfunction()

expect(13.0 x86_64 "9.0" "90a-real")
expect(13.0 x86_64 "8.9" "80-real")
expect(13.0 x86_64 "10.3" "100-real")
expect(13.0 x86_64 "12.0\n7.5\n12.0" "75-real;120-real")
expect(12.9 x86_64 "7.0" "70-real")
expect(13.0 aarch64 "8.7" "87-real")
expect(13.0 aarch64 "8.0" "80-real")
# The toolkit is older than the GPU.
expect(12.5 x86_64 "12.0" "80-virtual")
expect(13.0 x86_64 "9.0\n[N/A]" "75-real;80-real;80-virtual;90a-real;100-real;120-real")
