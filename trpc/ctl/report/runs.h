#pragma once

#include <optional>
#include <string>

#include "trpc/ctl/load/sweep.h"
#include "trpc/ctl/report/output.h"

namespace trpc::ctl {

// Such as "/a.B/C over trpc, 100 connections".
std::string DescribeLoad(const LoadPlan& plan);
Json RunJson(const LoadPlan& plan, const Outcome& outcome, const std::optional<Goal>& goal = {});

Report RunReport(const LoadPlan& plan, const Outcome& outcome);
Report SweepReport(const LoadPlan& plan, const Sweep& sweep, const std::optional<Goal>& goal);

}  // namespace trpc::ctl
