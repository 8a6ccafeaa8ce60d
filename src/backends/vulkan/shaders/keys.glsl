// The keys of compute/ranking.h, of which the greater is the better result.
#ifndef NEARFIELD_KEYS_GLSL
#define NEARFIELD_KEYS_GLSL

#define Key uint64_t

const Key kNoKey = 0;

bool is_nan(uint bits) { return (bits & ~kSign) > kInfinity; }

/// kNoKey for a merit that is NaN.
Key make_key(uint merit, uint row) {
  const uint ordered = merit > kSign ? ~merit : merit | kSign;
  return is_nan(merit) ? kNoKey : Key(ordered) << 32 | ~row;
}

uint row_of(Key key) { return ~uint(key); }

uint merit_of(Key key) {
  const uint ordered = high_word(key);
  return ordered >= kSign ? ordered & ~kSign : ~ordered;
}

/// Turns a merit into a score, or a score into a merit.
uint flip_if(bool lower_is_better, uint bits) {
  return lower_is_better ? (bits << 1 == 0 ? 0 : bits ^ kSign) : bits;
}

Address run_at(RunsView runs, uint query, uint list) {
  return runs.keys + 8 * (uint64_t(query) * runs.lists + list) * runs.size;
}

#endif
