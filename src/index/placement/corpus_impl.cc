#include "index/placement/corpus_impl.h"

#include <string>
#include <utility>

#include "base/errors.h"
#include "index/arrays/access.h"
#include "index/arrays/checks.h"

namespace nearfield {

void Quantized::check() const {
  // The round trip through its name refuses a value that is not in the enumeration.
  static_cast<void>(from_string<Originals>(to_string(originals)));
  if (kind != Storage::kInt8 && kind != Storage::kPq && kind != Storage::kBit) {
    refuse("kind is \"", to_string(kind), R"(", but it must be one of: "int8", "pq", "bit")");
  }
  if (subspaces != 0 && kind != Storage::kPq) {
    refuse(R"(subspaces is a setting of "pq", but the kind is ")", to_string(kind), "\"");
  }
  if (subspaces > kMaxDim) {
    refuse("subspaces is ", subspaces, ", but the limit on the dimension is ", kMaxDim);
  }
}

}  // namespace nearfield

namespace nearfield::detail {

CorpusImpl::CorpusImpl(index::CorpusSettings settings, index::Version version,
                       std::shared_ptr<const CorpusImpl> unquantized)
    : CorpusSettings(std::move(settings)),
      rows(version.rows()),
      placement(devices, std::move(version)),
      originals(std::move(unquantized)) {}

}  // namespace nearfield::detail

namespace nearfield::index {
namespace {

std::shared_ptr<const CorpusImpl> make_impl(CorpusSettings settings, Version version,
                                            std::shared_ptr<const CorpusImpl> originals) {
  auto impl = std::make_shared<const CorpusImpl>(std::move(settings), std::move(version),
                                                 std::move(originals));
  for (compute::Device* device : impl->devices.devices) {
    if (impl->placement.can_change() && !device->is_cpu()) {
      runtime::offer_for_spilling(*device, {impl, &impl->placement});
    }
  }
  return impl;
}

}  // namespace

CorpusSettings CorpusSettings::checked(Metric metric, Storage storage,
                                       std::optional<Quantized> quantized, std::size_t dim,
                                       std::optional<bool> sketch) {
  if (metric == Metric::kHamming) {
    // kF32 is the default, so it stands for no choice.
    if (quantized || (storage != Storage::kF32 && storage != Storage::kBit)) {
      refuse("the hamming metric stores its bits as they are; leave the storage unset");
    }
    storage = Storage::kBit;
  } else if (quantized) {
    quantized->check();
    storage = quantized->kind;
  } else if (compute::is_compressed(from_string<Storage>(to_string(storage)))) {
    quantized = Quantized{.kind = storage};
  }
  check_dim(dim, metric);
  if (compute::is_compressed(storage) && sketch == true) {
    refuse("a sketch needs f32 or f16 storage, but the storage is ", to_string(storage));
  }
  compute::RowFormat format{
      .metric = from_string<Metric>(to_string(metric)),
      .storage = storage,
      .dim = static_cast<std::uint32_t>(dim) / compute::dims_per_element(metric),
      .sketch = sketch};
  if (storage == Storage::kPq) {
    if (quantized->subspaces > dim) {
      refuse("subspaces is ", quantized->subspaces, ", but the dimension is only ", dim);
    }
    quantized->subspaces = quantized->subspaces > 0 ? quantized->subspaces : ceil_div(dim, 4);
    format.subspaces = static_cast<std::uint32_t>(quantized->subspaces);
  }
  return {.format = std::move(format), .quantized = quantized};
}

void CorpusSettings::place_on(runtime::DeviceChoice choice) {
  for (const compute::Device* device : choice.devices) {
    if (device->can_hold(format.storage)) {
      continue;
    }
    const bool is_hamming = format.metric == Metric::kHamming;
    const std::string lack =
        is_hamming ? concat(device->id(), " has no hamming metric")
                   : concat(device->id(), " has no \"", to_string(format.storage), "\" storage");
    if (!choice.is_auto_gpu) {
      refuse(lack, is_hamming ? "; use another device" : R"(; use "int8", or another device)");
    }
    devices = {{&runtime::cpu_device()}, lack};
    return;
  }
  devices = std::move(choice);
}

bool CorpusSettings::keeps_originals() const noexcept {
  return quantized && (quantized->originals != Originals::kNone || !format.codebook ||
                       !format.codebook->is_final);
}

CorpusSettings CorpusSettings::for_originals() const {
  const bool on_device = quantized.value().originals == Originals::kDevice;
  return {.devices = on_device ? devices : runtime::DeviceChoice{{&runtime::cpu_device()}},
          .format = {.metric = format.metric,
                     .storage = on_device ? Storage::kF16 : Storage::kF32,
                     .dim = format.dim,
                     .sketch = false}};
}

Corpus make_corpus(CorpusSettings settings, Version version,
                   std::shared_ptr<const CorpusImpl> originals) {
  return detail::Access::make<Corpus>(
      make_impl(std::move(settings), std::move(version), std::move(originals)));
}

std::shared_ptr<const CorpusImpl> make_originals(const CorpusSettings& settings, Version version) {
  CorpusSettings own = settings.for_originals();
  if (settings.quantized.value().originals != Originals::kDevice) {
    own.devices = {.devices = settings.devices.devices, .reason = "the originals are on the host"};
  }
  return make_impl(std::move(own), std::move(version), nullptr);
}

}  // namespace nearfield::index
