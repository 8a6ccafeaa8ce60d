#include "index/arrays/results.h"

#include <array>
#include <utility>

#include "base/errors.h"

namespace nearfield {

void detail::require_host(Location location) {
  if (!location.is_host()) {
    refuse("this array is on a GPU; call to_host() to read it");
  }
}

Neighbors Neighbors::to_host() const {
  return {rows.to_host(), scores.to_host(), counts.to_host(), status.to_host(), plan};
}

Matches Matches::to_host() const {
  return {offsets.to_host(), rows.to_host(), scores.to_host(), status.to_host(), plan};
}

}  // namespace nearfield

namespace nearfield::index {
namespace {

using detail::Access;

std::string name_of(Location location) {
  return location.is_host() ? "the host" : to_string(location);
}

template <class T>
void check_out(const Array<T>& out, Location location, std::size_t rows, std::size_t cols) {
  if (!Access::memory(out) || out.rows() != rows || out.cols() != cols) {
    refuse("out has the shape ", out.rows(), " x ", out.cols(), ", but the result has ", rows,
           " x ", cols);
  }
  if (out.location() != location) {
    refuse("out is on ", name_of(out.location()), ", but the result goes to ", name_of(location));
  }
  if (out.size() > 0 && out.data() == nullptr) {
    refuse("out has no data");
  }
}

template <class T>
compute::Buffer part_of(runtime::Call& call, const Array<T>& array, std::size_t first,
                        std::size_t count) {
  return call.output(array.data() + first * array.cols(), count * array.cols() * sizeof(T),
                     array.location());
}

/// Calls `visit` once for each allocation that the four arrays are in.
template <class Visit>
void for_each_memory(const Neighbors& found, Visit visit) {
  const detail::ArrayMemory* previous = nullptr;
  for (const auto* memory : {&Access::memory(found.rows), &Access::memory(found.scores),
                             &Access::memory(found.counts), &Access::memory(found.status)}) {
    if (memory->get() != previous) {
      visit(*memory);
    }
    previous = memory->get();
  }
}

/// Puts all four arrays in one allocation.
Neighbors make_neighbors(compute::Device& device, Location location, std::size_t queries,
                         std::size_t k) {
  constexpr std::size_t kAlignment = 256;  // As DLPack asks.
  const std::size_t scores_at = round_up(queries * k * sizeof(std::int64_t), kAlignment);
  const std::size_t counts_at = scores_at + round_up(queries * k * sizeof(float), kAlignment);
  const std::size_t status_at = counts_at + round_up(queries * sizeof(std::int64_t), kAlignment);
  const compute::Buffer buffer =
      allocate_at(location, device, status_at + queries * sizeof(std::int32_t));
  const auto memory = std::make_shared<detail::ArrayMemory>(buffer.owner());
  const auto array = [&]<class T>(std::size_t offset, std::size_t cols) {
    return Access::make<Array<T>>(memory, reinterpret_cast<T*>(buffer.address() + offset), queries,
                                  cols, location);
  };
  return {.rows = array.operator()<std::int64_t>(0, k),
          .scores = array.operator()<float>(scores_at, k),
          .counts = array.operator()<std::int64_t>(counts_at, 1),
          .status = array.operator()<std::int32_t>(status_at, 1)};
}

}  // namespace

bool is_open_to_callers(Location location) noexcept {
  return location.kind != Location::Kind::kVulkan;
}

Destination::Destination(Location input, Output output, const Neighbors* out)
    : input_(input), output_(output), wanted_(out != nullptr ? out->rows.location() : input) {}

Destination::Destination(Location input, Output output, const Array<float>* out)
    : input_(input), output_(output), wanted_(out != nullptr ? out->location() : input) {}

bool Destination::involves_gpu() const noexcept {
  return !input_.is_host() || output_ == Output::kDevice || !wanted_.is_host();
}

Location Destination::on(const compute::Device& device) const noexcept {
  const bool follows_device = output_ != Output::kHost && wanted_ == device.location();
  const bool is_asked = output_ == Output::kDevice && is_open_to_callers(device.location());
  return is_asked || follows_device ? device.location() : Location{};
}

Location Destination::on(const runtime::DeviceChoice& devices) const noexcept {
  return on(devices.front(wanted_));
}

runtime::Call delivering_call(const runtime::DeviceChoice& devices, Location location,
                              std::optional<Stream> stream, Cancellation& cancellation) {
  return {location.is_host() ? runtime::cpu_device() : devices.front(location),
          runtime::stream_for(stream, {location}), cancellation};
}

compute::Buffer allocate_at(Location location, compute::Device& device, std::size_t size) {
  try {
    return (location.is_host() ? runtime::cpu_device() : device)
        .allocator()
        .allocate(size, compute::Purpose::kResults);
  } catch (const DeviceFault& fault) {
    if (fault.is_lack_of_memory()) {
      // Not a DeviceFault: failing over to the CPU would not make room for the result either.
      throw Error(fault.code(), fault.what());
    }
    throw;
  }
}

template <class T>
MatrixOutput<T>::MatrixOutput(runtime::Call& call, Location location, std::size_t rows,
                              std::size_t cols, const Array<T>* out)
    : call_(call) {
  if (out == nullptr) {
    array_ = make_array<T>(call.device(), location, rows, cols);
    return;
  }
  check_out(*out, location, rows, cols);
  array_ = *out;
  if (!location.is_host()) {
    Access::memory(array_)->begin_write(call);
    call.keep(Access::memory(array_));
  }
}

template <class T>
compute::Buffer MatrixOutput<T>::part(runtime::Call& call, std::size_t first, std::size_t count) {
  return part_of(call, array_, first, count);
}

template <class T>
void MatrixOutput<T>::write(std::size_t first, std::size_t count,
                            const std::function<void(T*)>& fill) {
  const compute::Buffer target = part(call_, first, count);
  if (!call_.on_gpu()) {
    fill(target.host<T>());
    return;
  }
  const runtime::Call::Step step(call_);
  const compute::Buffer staged = call_.staging(target.size());
  fill(staged.host<T>());
  call_.queue().copy(target, staged);
  call_.finish();
}

template <class T>
Array<T> MatrixOutput<T>::close() {
  if (array_.location().is_host()) {
    call_.finish();
  } else {
    Access::memory(array_)->end_write(call_.leave());
  }
  return std::move(array_);
}

template class MatrixOutput<float>;
template class MatrixOutput<std::uint8_t>;

NeighborsOutput::NeighborsOutput(runtime::Call& call, Location location, std::size_t queries,
                                 std::size_t k, const Neighbors* out)
    : call_(call) {
  if (out == nullptr) {
    found_ = make_neighbors(call.device(), location, queries, k);
    return;
  }
  check_out(out->rows, location, queries, k);
  check_out(out->scores, location, queries, k);
  check_out(out->counts, location, queries, 1);
  check_out(out->status, location, queries, 1);
  found_ = {.rows = out->rows, .scores = out->scores, .counts = out->counts, .status = out->status};
  if (!location.is_host()) {
    for_each_memory(found_, [&](const auto& memory) {
      memory->begin_write(call);
      call.keep(memory);
    });
  }
}

compute::Results NeighborsOutput::part(runtime::Call& call, std::size_t first,
                                       std::size_t count) const {
  return {.rows = part_of(call, found_.rows, first, count),
          .scores = part_of(call, found_.scores, first, count),
          .counts = part_of(call, found_.counts, first, count),
          .status = part_of(call, found_.status, first, count),
          .width = found_.rows.cols()};
}

void NeighborsOutput::write(std::size_t first, std::size_t count,
                            const std::function<void(const compute::Results&)>& fill) {
  const compute::Results target = part(first, count);
  if (!call_.on_gpu()) {
    fill(target);
    return;
  }
  using compute::Results;
  constexpr std::array kArrays{&Results::rows, &Results::scores, &Results::counts,
                               &Results::status};
  const runtime::Call::Step step(call_);
  Results staged = target;
  Results on_host = target;
  for (const auto array : kArrays) {
    staged.*array = call_.staging((target.*array).size());
    on_host.*array = (staged.*array).on_host();
  }
  fill(on_host);
  for (const auto array : kArrays) {
    call_.queue().copy(target.*array, staged.*array);
  }
  call_.finish();
}

Neighbors NeighborsOutput::close(Plan plan) {
  if (found_.rows.location().is_host()) {
    call_.finish();
  } else {
    const compute::EventPtr written = call_.leave();
    for_each_memory(found_, [&](const auto& memory) { memory->end_write(written); });
  }
  found_.plan = std::move(plan);
  return std::move(found_);
}

}  // namespace nearfield::index
