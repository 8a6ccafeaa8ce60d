// What `args.queries` says of each query.
#ifndef NEARFIELD_QUERIES_GLSL
#define NEARFIELD_QUERIES_GLSL

bool is_wanted(uint query) {
  return args.queries.wanted == 0 || WORD(args.queries.wanted, query) != 0;
}

int status_of(uint query) {
  const int own = args.queries.status != 0 ? int(WORD(args.queries.status, query)) : kStatusOk;
  const bool has_other = own == kStatusOk && args.queries.call_status != 0;
  return has_other ? int(Word(args.queries.call_status).value) : own;
}

#endif
