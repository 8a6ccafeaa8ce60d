// The start of every shader. A shader defines ARGUMENTS as its struct before including this, and
// `run` afterwards.
//
// Shaders ask little of a device: no float64, no small integers and no 64-bit atomics. They do not
// count on subnormal numbers or NaN either, so a float that must keep its value travels as its
// bits.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require

#include "arguments.h"

// These match the members of Specialization.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint kTeam = 8;
layout(constant_id = 2) const bool kHalfRows = false;
layout(constant_id = 3) const bool kIsDistance = false;
layout(constant_id = 4) const uint kSourceType = kF32;
layout(constant_id = 5) const uint kTargets = 1;
layout(constant_id = 6) const uint kBeamRoom = 128;
layout(constant_id = 7) const uint kVisitedSlots = 1024;
layout(constant_id = 8) const bool kSpills = false;
layout(constant_id = 9) const bool kCodes = false;

layout(binding = 0, scalar) uniform Arguments { ARGUMENTS args; };
layout(push_constant, scalar) uniform Constants { Dispatch dispatch; };

layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Word { uint value; };
layout(buffer_reference, scalar, buffer_reference_align = 8) buffer Long { uint64_t value; };
layout(buffer_reference, scalar, buffer_reference_align = 16) readonly buffer Piece {
  uvec4 value;
};

#define WORD(base, index) Word((base) + 4 * uint64_t(index)).value
#define LONG(base, index) Long((base) + 8 * uint64_t(index)).value

const uint kNoRow = 0xFFFFFFFFu;
const uint kSign = 0x80000000u;
const uint kInfinity = 0x7F800000u;
const uint kNaN = 0x7FC00000u;

uint thread_index() { return gl_LocalInvocationID.x; }
uint thread_count() { return gl_WorkGroupSize.x; }
uint group_index() {
  return dispatch.first_group + gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}
uint64_t global_index() { return uint64_t(group_index()) * thread_count() + thread_index(); }

/// A *team* is kTeam adjacent threads, which read a row together. No subgroup is smaller.
uint lane_index() { return thread_index() % kTeam; }

uint from_lane(uint value, uint lane) {
  return subgroupShuffle(value, gl_SubgroupInvocationID - lane_index() + lane);
}

uint ceil_div(uint value, uint divisor) { return value / divisor + uint(value % divisor != 0); }
uint high_word(uint64_t value) { return uint(value >> 32); }

void run();

void main() {
  if (group_index() < dispatch.end_group) {
    run();
  }
  // lavapipe allows a thread 65,535 loop iterations, and after that ends each loop after one. The
  // host keeps well below that. To detect it anyway, a last loop counts the two bits of a constant
  // that the compiler does not know.
  uint turns = 0;
  for (uint bits = dispatch.two_bits; bits != 0; bits &= bits - 1) {
    ++turns;
  }
  if (turns != 2) {
    Word(dispatch.complaint).value = kLoopsCutShort;
  }
  if (gl_SubgroupInvocationID % kTeam != lane_index()) {
    Word(dispatch.complaint).value = kTeamsScattered;
  }
}
