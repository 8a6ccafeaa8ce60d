// The sm_90a instructions that the prefilter needs, as the PTX ISA describes them.
#pragma once

#include <cstdint>
#include <type_traits>

#include "backends/gpu/batch/hopper/hopper.h"
#include "backends/gpu/platform/intrinsics.cuh"
#include "base/half.h"

namespace nearfield::gpu::hopper {

inline constexpr unsigned kWarpgroupSize = 128;

/// Lets the TMA and the tensor cores see what this thread has written to shared memory.
NEARFIELD_DEVICE void publish_shared_memory() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// NOLINTBEGIN(readability-make-member-function-const): the assembly changes it.
/// A barrier in shared memory that completes a phase whenever its arrivals and the bytes that it
/// expects are all in.
class Barrier {
 public:
  NEARFIELD_DEVICE void init(unsigned arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals));
  }

  NEARFIELD_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  NEARFIELD_DEVICE void arrive_and_expect(unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  /// Waits for the phase of this parity. On a new barrier, parity 1 counts as complete.
  NEARFIELD_DEVICE void wait(unsigned parity) const {
    asm volatile(
        "{\n"
        ".reg .pred done;\n"
        "again:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again;\n"
        "}" ::"r"(address()),
        "r"(parity)
        : "memory");
  }

  [[nodiscard]] NEARFIELD_DEVICE std::uint32_t address() const { return shared_address(&state_); }

 private:
  std::uint64_t state_;
};
// NOLINTEND(readability-make-member-function-const)

/// Must precede the block's first use of a map that was copied to global memory.
NEARFIELD_DEVICE void acquire_map(const TensorMap* map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.sys [%0], 128;" ::"l"(map) : "memory");
}

/// Starts a TMA copy of the box at a step, a row and a group. `barrier` counts the bytes that
/// arrive.
NEARFIELD_DEVICE void load_box(void* to, const TensorMap* map, unsigned step, unsigned row,
                               unsigned group, Barrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(shared_address(to)),
      "l"(map), "r"(step * (kStepBytes / 4)), "r"(row), "r"(group), "r"(barrier.address())
      : "memory");
}

/// A barrier for the threads of one warpgroup. Each warpgroup has its own `id`, from 1.
NEARFIELD_DEVICE void sync_warpgroup(unsigned id) {
  asm volatile("bar.sync %0, 128;" ::"r"(id) : "memory");
}

template <unsigned kRegisters>
NEARFIELD_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <unsigned kRegisters>
NEARFIELD_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Describes rows of 128 bytes in the TMA's 128-byte swizzle, at a multiple of 1,024 bytes. Adding
/// n to the result moves 16n bytes along the rows.
NEARFIELD_DEVICE std::uint64_t describe_operand(const void* rows) {
  constexpr std::uint64_t kSwizzle128 = std::uint64_t{1} << 62;
  constexpr std::uint64_t kBytesBetweenEightRows = std::uint64_t{1024 / 16} << 32;
  constexpr std::uint64_t kUnusedLeadingOffset = std::uint64_t{1} << 16;
  return kSwizzle128 | kBytesBetweenEightRows | kUnusedLeadingOffset |
         (shared_address(rows) & 0x3FFFF) / 16;
}

/// A warpgroup's 64 x 256 products. Thread t holds, of row t / 32 * 16 + t % 32 / 4 and of the row
/// eight below, the two columns from 8i + t % 4 * 2 in `values[i]`.
template <class Element>
struct Products {
  SumOf<Element> values[32][4];

  /// Starts to multiply 32 bytes of each row, adding to the values if `accumulate`.
  NEARFIELD_DEVICE void multiply(std::uint64_t left, std::uint64_t right, bool accumulate) {
    // clang-format off
#define NEARFIELD_FOUR(c, i) c(values[i][0]), c(values[i][1]), c(values[i][2]), c(values[i][3])
#define NEARFIELD_32(c, i) \
  NEARFIELD_FOUR(c, i), NEARFIELD_FOUR(c, (i) + 1), NEARFIELD_FOUR(c, (i) + 2), NEARFIELD_FOUR(c, (i) + 3), \
  NEARFIELD_FOUR(c, (i) + 4), NEARFIELD_FOUR(c, (i) + 5), NEARFIELD_FOUR(c, (i) + 6), NEARFIELD_FOUR(c, (i) + 7)
#define NEARFIELD_ALL(c) NEARFIELD_32(c, 0), NEARFIELD_32(c, 8), NEARFIELD_32(c, 16), NEARFIELD_32(c, 24)
#define NEARFIELD_TEN(t) \
  "%" #t "0, %" #t "1, %" #t "2, %" #t "3, %" #t "4, %" #t "5, %" #t "6, %" #t "7, %" #t "8, %" #t "9, "
#define NEARFIELD_WGMMA(shape_and_types, options, constraint) \
  asm volatile( \
      "{\n.reg .pred add;\nsetp.ne.b32 add, %130, 0;\n" \
      "wgmma.mma_async.sync.aligned." shape_and_types " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, " \
      NEARFIELD_TEN(1) NEARFIELD_TEN(2) NEARFIELD_TEN(3) NEARFIELD_TEN(4) NEARFIELD_TEN(5) \
      NEARFIELD_TEN(6) NEARFIELD_TEN(7) NEARFIELD_TEN(8) NEARFIELD_TEN(9) NEARFIELD_TEN(10) \
      NEARFIELD_TEN(11) "%120, %121, %122, %123, %124, %125, %126, %127}, " \
      "%128, %129, add" options ";\n}" \
      : NEARFIELD_ALL(constraint) \
      : "l"(left), "l"(right), "r"(accumulate ? 1 : 0))
    // clang-format on
    if constexpr (std::is_same_v<Element, Half>) {  // NOLINT(bugprone-branch-clone)
      NEARFIELD_WGMMA("m64n256k16.f32.f16.f16", ", 1, 1, 0, 0", "+f");
    } else if constexpr (kIsCode<Element>) {
      NEARFIELD_WGMMA("m64n256k32.s32.s8.s8", "", "+r");
    } else {
      NEARFIELD_WGMMA("m64n256k8.f32.tf32.tf32", ", 1, 1", "+f");
    }
  }

  /// Keeps the compiler from moving uses of the values across this point.
  NEARFIELD_DEVICE void pin() {
    if constexpr (kIsCode<Element>) {  // NOLINT(bugprone-branch-clone)
      asm volatile("" : NEARFIELD_ALL("+r")::"memory");
    } else {
      asm volatile("" : NEARFIELD_ALL("+f")::"memory");
    }
  }
};

/// Starts to multiply 64 rows of 32 int8 in registers, laid out as for the warp-wide instruction,
/// with 8 x kColumns rows in shared memory. `values` are laid out as in Products.
template <unsigned kColumns>
NEARFIELD_DEVICE void multiply_bytes(std::int32_t (&values)[kColumns][4], const Piece& left,
                                     std::uint64_t right, bool accumulate) {
  // clang-format off
#define NEARFIELD_BYTES(shape, registers, operands, add, ...) \
  asm volatile( \
      "{\n.reg .pred add;\nsetp.ne.b32 add, " add ", 0;\n" \
      "wgmma.mma_async.sync.aligned." shape ".s32.s8.s8 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, " \
      NEARFIELD_TEN(1) NEARFIELD_TEN(2) registers "}, " operands ", add;\n}" \
      : __VA_ARGS__ \
      : "r"(left.words[0]), "r"(left.words[1]), "r"(left.words[2]), "r"(left.words[3]), \
        "l"(right), "r"(accumulate ? 1 : 0))
  if constexpr (kColumns == 8) {
    NEARFIELD_BYTES("m64n64k32", "%30, %31", "{%32, %33, %34, %35}, %36", "%37",
                    NEARFIELD_32("+r", 0));
  } else if constexpr (kColumns == 16) {
    NEARFIELD_BYTES("m64n128k32",
                    NEARFIELD_TEN(3) NEARFIELD_TEN(4) NEARFIELD_TEN(5) "%60, %61, %62, %63",
                    "{%64, %65, %66, %67}, %68", "%69",
                    NEARFIELD_32("+r", 0), NEARFIELD_32("+r", 8));
  } else {
    NEARFIELD_BYTES("m64n256k32",
                    NEARFIELD_TEN(3) NEARFIELD_TEN(4) NEARFIELD_TEN(5) NEARFIELD_TEN(6)
                    NEARFIELD_TEN(7) NEARFIELD_TEN(8) NEARFIELD_TEN(9) NEARFIELD_TEN(10)
                    NEARFIELD_TEN(11) "%120, %121, %122, %123, %124, %125, %126, %127",
                    "{%128, %129, %130, %131}, %132", "%133", NEARFIELD_ALL("+r"));
  }
  // clang-format on
}
#undef NEARFIELD_BYTES
#undef NEARFIELD_WGMMA
#undef NEARFIELD_TEN
#undef NEARFIELD_ALL
#undef NEARFIELD_32
#undef NEARFIELD_FOUR

/// Keeps the compiler from moving uses of a 32-bit integer across this point.
template <class Integer>
NEARFIELD_DEVICE void pin_register(Integer& value) {
  asm volatile("" : "+r"(value)::"memory");
}

NEARFIELD_DEVICE void open_multiplies() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
NEARFIELD_DEVICE void commit_multiplies() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
/// Waits for all but the newest `kPending` groups.
template <int kPending>
NEARFIELD_DEVICE void wait_multiplies() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

}  // namespace nearfield::gpu::hopper
