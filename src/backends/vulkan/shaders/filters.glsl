// Which rows `args.eligible` lets a query have.
#ifndef NEARFIELD_FILTERS_GLSL
#define NEARFIELD_FILTERS_GLSL

bool passes_mask(uint row) {
  return args.eligible.mask == 0 || (WORD(args.eligible.mask, row / 32) >> row % 32 & 1) != 0;
}

bool is_listed(ListsView lists, uint query, uint row) {
  uint64_t first = LONG(lists.offsets, query);
  const uint64_t end = LONG(lists.ends, query);
  for (uint64_t last = end; first < last;) {
    const uint64_t middle = (first + last) >> 1;
    const bool is_later = WORD(lists.rows, middle) < row;
    first = is_later ? middle + 1 : first;
    last = is_later ? last : middle;
  }
  return first < end && WORD(lists.rows, first) == row;
}

bool is_excluded(uint query, uint row) {
  return args.eligible.exclude.offsets != 0 && is_listed(args.eligible.exclude, query, row);
}

bool is_eligible(uint query, uint row) {
  return passes_mask(row) && !is_excluded(query, row) &&
         (args.eligible.allow.offsets == 0 || is_listed(args.eligible.allow, query, row));
}

#endif
