#include "trpc/internal/observe/clean_text.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <boost/locale/utf.hpp>

namespace trpc::internal {

void AppendCleanText(std::string& to, std::string_view text, size_t max_size) {
  namespace utf = boost::locale::utf;
  const std::string_view head = text.substr(0, max_size);
  const auto ascii = static_cast<size_t>(std::ranges::find_if_not(head, absl::ascii_isascii) - head.begin());
  to.append(text.substr(0, ascii));
  text.remove_prefix(ascii);
  for (size_t room = max_size - ascii; !text.empty();) {
    const char* end = text.data();
    const utf::code_point point = utf::utf_traits<char>::decode(end, text.data() + text.size());
    const bool valid = point != utf::illegal && point != utf::incomplete;
    const std::string_view character = valid ? text.substr(0, static_cast<size_t>(end - text.data())) : "\xef\xbf\xbd";
    if (character.size() > room) return;
    to.append(character);
    room -= character.size();
    text.remove_prefix(valid ? character.size() : 1);
  }
}

}  // namespace trpc::internal
