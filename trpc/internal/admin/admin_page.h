#pragma once

#include <string_view>

namespace trpc::internal {

// The admin page's own parts, on top of the kit.
extern const std::string_view kAdminStyle;
// What each view shows.
extern const std::string_view kAdminViewsScript;
// The header, the tabs and the fetching. It comes last.
extern const std::string_view kAdminShellScript;

}  // namespace trpc::internal
