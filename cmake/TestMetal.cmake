# Translates one shader to Metal, as MoltenVK does on Apple's GPUs.
execute_process(COMMAND ${compile} -o ${name}.spv COMMAND_ERROR_IS_FATAL ANY)
execute_process(
  COMMAND ${spirv_cross} --msl --msl-version 20300 ${name}.spv --output ${name}.metal
  COMMAND_ERROR_IS_FATAL ANY)
file(STRINGS ${name}.metal kernels REGEX "^kernel void")
if(NOT kernels)
  message(FATAL_ERROR "${name}.metal has no kernel")
endif()
