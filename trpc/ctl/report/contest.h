#pragma once

#include "trpc/ctl/report/output.h"
#include "trpc/ctl/tune/contest.h"

namespace trpc::ctl {

// `choice` is the one of the contest's standings to recommend.
Report ContestReport(const Contest& contest, const ServerFile& file, const Standing& choice);

}  // namespace trpc::ctl
