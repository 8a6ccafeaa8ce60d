// Batcher's bitonic sort. The shader declares the shared array `pool`.
#ifndef NEARFIELD_SORTING_GLSL
#define NEARFIELD_SORTING_GLSL

#include "keys.glsl"

/// Sorts each of `lists` adjacent lists, greatest first. `size` is a power of two. The whole
/// workgroup calls it, and it has a barrier at each end.
void sort_pool(uint lists, uint size) {
  barrier();
  for (uint run_size = 2; run_size <= size; run_size *= 2) {
    for (uint stride = run_size / 2; stride > 0; stride /= 2) {
      for (uint pair = thread_index(); pair < lists * size / 2; pair += thread_count()) {
        const uint first = 2 * pair - (pair & (stride - 1));
        const Key left = pool[first];
        const Key right = pool[first + stride];
        if ((left < right) == ((first & run_size & (size - 1)) == 0)) {
          pool[first] = right;
          pool[first + stride] = left;
        }
      }
      barrier();
    }
  }
}

uint bit_ceil(uint value) { return value <= 1 ? 1 : 2u << findMSB(value - 1); }

#endif
