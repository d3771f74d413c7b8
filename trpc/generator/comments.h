#pragma once

#include <string>
#include <string_view>

namespace trpc::generator {

// `text` as lines of `//` comments. Nothing in it can end a comment early, extend one, or draw a compiler's warning.
std::string Comment(std::string_view text, std::string_view indent = {});

}  // namespace trpc::generator
