#pragma once

// What the admin page and trpcctl's reports are made from. A page gets its data as JSON and builds itself with el(),
// which turns a string into a text node and nothing else, so no text from a peer is ever parsed as markup. The kit
// loads nothing and sets no style attribute, so it works under a strict Content-Security-Policy.

#include <string_view>

namespace trpc::internal {

// CSS for light and dark screens. Its classes: tiles, tile, grid, card, note (good, warning, bad), muted and number.
extern const std::string_view kPageStyle;

// JavaScript that defines el, card, tile, table, chart, formatCount and formatMicros, each described where it stands.
extern const std::string_view kPageScript;

}  // namespace trpc::internal
