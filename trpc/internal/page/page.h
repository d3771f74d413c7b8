#pragma once

#include <string>
#include <string_view>

#include "trpc/internal/page/json.h"

namespace trpc::internal {

// A page made from the kit. Its script runs after the kit's, on an empty body, and finds `data` in the constant DATA.
struct Page {
  std::string_view title{};
  // These two are the program's own text, never a user's or a peer's.
  std::string_view style{};
  std::string_view script{};
  Json data{};
};

// The Content-Security-Policy under which only this page's own style and script apply, and only its own server may be
// asked for anything.
std::string PagePolicy(const Page& page);

// One HTML file that needs no other, and carries that policy.
std::string RenderPage(const Page& page);

}  // namespace trpc::internal
