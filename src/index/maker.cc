#include "index/maker.h"

#include <utility>

#include "index/assembler.h"
#include "index/compressor.h"

namespace nearfield::index {

std::unique_ptr<Maker> Maker::start(runtime::Siting siting, compute::RowFormat format,
                                    const std::optional<Quantized>& quantized,
                                    const std::optional<Hnsw>& hnsw, const Options& options,
                                    Cancellation& cancellation) {
  if (quantized) {
    return std::make_unique<Compressor>(std::move(siting), std::move(format), *quantized, hnsw,
                                        options, cancellation);
  }
  return std::make_unique<Assembler>(std::move(siting), std::move(format), hnsw, options,
                                     cancellation);
}

std::unique_ptr<Maker> Maker::after(const detail::CorpusState& base, const Options& options,
                                    Cancellation& cancellation) {
  if (base.quantized()) {
    return std::make_unique<Compressor>(base, options, cancellation);
  }
  return std::make_unique<Assembler>(base, options, cancellation);
}

}  // namespace nearfield::index
