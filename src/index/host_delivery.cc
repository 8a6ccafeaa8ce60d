#include "index/host_delivery.h"

#include <algorithm>

#include "index/outputs.h"
#include "index/queries.h"

namespace nearfield::index {

std::size_t HostDelivery::step_size(const compute::RowFormat& format, std::size_t k,
                                    std::size_t bytes) {
  constexpr std::size_t kMostQueries = 16'384;
  const std::size_t each = encoded_bytes(format) + k * (sizeof(std::int64_t) + sizeof(float));
  return std::clamp<std::size_t>(bytes / each, 1, kMostQueries);
}

HostDelivery::HostDelivery(const detail::CorpusState& corpus, const Request& request,
                           Cancellation& cancellation)
    : request_(request),
      count_(request.count(corpus.rows())),
      front_(corpus.siting().front(location_of(request.options.out).value_or(request.location()))),
      location_(output_location(front_, request.options.output, request.location(),
                                location_of(request.options.out))),
      call_(delivering_call(front_, location_, request.stream(), cancellation)) {}

Neighbors HostDelivery::run(std::size_t k, std::size_t step, const Rank& rank) {
  NeighborsOutput output(call_, location_, count_, k, request_.options.out);
  for (std::size_t first = 0; first < count_;) {
    call_.cancellation().check();
    const std::size_t count = std::min(step, count_ - first);
    output.write(first, count,
                 [&](const compute::Results& results) { rank(first, count, results); });
    first += count;
    if (request_.options.progress) {
      request_.options.progress("search", first, count_);
    }
  }
  return output.close({});
}

}  // namespace nearfield::index
