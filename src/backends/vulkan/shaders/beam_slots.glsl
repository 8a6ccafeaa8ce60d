// Where a beam keeps its keys and their flags: in shared memory or, if it spills, in `args.spill`.
#ifndef NEARFIELD_BEAM_SLOTS_GLSL
#define NEARFIELD_BEAM_SLOTS_GLSL

#include "keys.glsl"

shared Key shared_keys[kBeamRoom];
shared uint shared_flags[kBeamRoom];

layout(buffer_reference, scalar, buffer_reference_align = 8) coherent buffer Spilled {
  Key keys[kSpilledBeam];
  uint flags[kSpilledBeam];
};

Spilled spilled() { return Spilled(args.spill + uint64_t(group_index()) * kSpilledBeamBytes); }

uint beam_room() { return kSpills ? kSpilledBeam : kBeamRoom; }

Key key_at(uint slot) { return kSpills ? spilled().keys[slot] : shared_keys[slot]; }
uint flags_at(uint slot) { return kSpills ? spilled().flags[slot] : shared_flags[slot]; }

void set_key(uint slot, Key key) {
  if (kSpills) {
    spilled().keys[slot] = key;
  } else {
    shared_keys[slot] = key;
  }
}

void set_flags(uint slot, uint flags) {
  if (kSpills) {
    spilled().flags[slot] = flags;
  } else {
    shared_flags[slot] = flags;
  }
}

void set_slot(uint slot, Key key, uint flags) {
  set_key(slot, key);
  set_flags(slot, flags);
}

/// A plain barrier orders only shared memory.
void beam_barrier() {
  if (kSpills) {
    groupMemoryBarrier();
  }
  barrier();
}

#endif
