#include "index/compression.h"

#include <string>
#include <utility>

#include "base/errors.h"
#include "index/access.h"
#include "index/checks.h"

namespace nearfield {

void Quantized::check() const {
  // A value outside its enumeration has a name that does not parse.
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

namespace nearfield::index {

std::optional<Quantized> compression_settings(Storage storage,
                                              const std::optional<Quantized>& given) {
  if (given) {
    given->check();
    return given;
  }
  const auto kind = from_string<Storage>(to_string(storage));
  return compute::is_compressed(kind) ? std::optional(Quantized{.kind = kind}) : std::nullopt;
}

compute::RowFormat format_for(Metric metric, Storage storage, std::optional<Quantized>& quantized,
                              std::size_t dim) {
  compute::RowFormat format = checked_format(metric, quantized ? quantized->kind : storage, dim);
  if (quantized && quantized->kind == Storage::kPq) {
    if (quantized->subspaces > dim) {
      refuse("subspaces is ", quantized->subspaces, ", but the dimension is only ", dim);
    }
    quantized->subspaces = quantized->subspaces > 0 ? quantized->subspaces : ceil_div(dim, 4);
    format.subspaces = static_cast<std::uint32_t>(quantized->subspaces);
  }
  return format;
}

runtime::Siting siting_for(runtime::Siting siting, Storage storage) {
  for (const compute::Device* device : siting.devices) {
    if (device->can_hold(storage)) {
      continue;
    }
    const std::string lack = concat(device->id(), " has no \"", to_string(storage), "\" storage");
    if (!siting.is_managed) {
      refuse(lack, R"(; use "int8", or another device)");
    }
    return {{&runtime::cpu_device()}, lack};
  }
  return siting;
}

bool keeps_originals(const Quantized& settings, const compute::RowFormat& codes) noexcept {
  return settings.originals != Originals::kNone || !codes.codebook || !codes.codebook->is_final;
}

compute::RowFormat originals_format(const Quantized& settings,
                                    const compute::RowFormat& codes) noexcept {
  return {codes.metric, settings.originals == Originals::kDevice ? Storage::kF16 : Storage::kF32,
          codes.dim};
}

runtime::Siting originals_siting(const Quantized& settings, const runtime::Siting& codes) {
  return settings.originals == Originals::kDevice ? codes
                                                  : runtime::Siting{{&runtime::cpu_device()}};
}

std::shared_ptr<const detail::CorpusState> serve_originals(const Quantized& settings,
                                                           runtime::Siting codes,
                                                           Arrangement arrangement) {
  if (settings.originals != Originals::kDevice) {
    codes.is_managed = false;
    codes.reason = "the originals are on the host";
  }
  return detail::Access::shared_state(
      detail::CorpusState::make(std::move(codes), std::move(arrangement)));
}

}  // namespace nearfield::index
