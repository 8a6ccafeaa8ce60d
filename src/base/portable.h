// Macros and helpers for code that compiles both for the host and for a GPU.
#pragma once

#include <cstring>
#include <type_traits>

#if defined(__CUDACC__) || defined(__HIP__)
#define NEARFIELD_PORTABLE __host__ __device__ __forceinline__
/// For a long function with many callers, which would bloat a kernel if it were inlined.
#define NEARFIELD_PORTABLE_OUT_OF_LINE __host__ __device__ __noinline__ inline
#else
#define NEARFIELD_PORTABLE inline
#define NEARFIELD_PORTABLE_OUT_OF_LINE inline
#endif

namespace nearfield {

template <class To, class From>
NEARFIELD_PORTABLE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
#if defined(__HIP__)
  return __builtin_bit_cast(To, from);
#else
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
#endif
}

template <class T>
NEARFIELD_PORTABLE constexpr T ceil_div(T value, std::type_identity_t<T> divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

template <class T>
NEARFIELD_PORTABLE constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace nearfield
