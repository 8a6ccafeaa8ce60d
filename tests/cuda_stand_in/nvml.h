#pragma once

#include <cstddef>

namespace nearfield::stand_in {

/// Makes the stand-in for NVML know a GPU, such as "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6".
void add_to_nvml(const char* uuid, std::size_t free_bytes);

}  // namespace nearfield::stand_in
