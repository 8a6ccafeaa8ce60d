// The operations of compute/device.h on the host. Each is done when it returns.
#pragma once

#include <cstdint>
#include <span>

#include "compute/device.h"

namespace nearfield::cpu {

void encode(const compute::EncodeArgs& args, compute::Context context);
void quantize(const compute::QuantizeArgs& args, compute::Context context);
void sketch(const compute::SketchArgs& args, compute::Context context);
void decode(const compute::DecodeArgs& args, compute::Context context);
void scan(const compute::ScanArgs& args, compute::Context context);
void score(const compute::ScoreArgs& args, compute::Context context);
void maxsim(const compute::MaxSimArgs& args, compute::Context context);
void select(const compute::SelectArgs& args, compute::Context context);
void mask(const compute::MaskArgs& args, compute::Context context);
void list(const compute::ListArgs& args, compute::Context context);
void read(const compute::RowTable& table, compute::Context context);

void walk(const compute::WalkArgs& args, compute::Context context);
void probe(const compute::ProbeArgs& args, compute::Context context);
void link(const compute::LinkArgs& args, compute::Context context);
void mend(const compute::MendArgs& args, compute::Context context);
void spread(const compute::SpreadArgs& args, compute::Context context);
void splice(const compute::SpliceArgs& args, compute::Context context);

/// Runs the scan for some of its queries, and leaves the others' results alone.
void scan_picked(const compute::ScanArgs& args, std::span<const std::uint32_t> queries,
                 compute::Context context);

}  // namespace nearfield::cpu
