#pragma once

// Strict JSON, token by token. Protobuf's library reads and writes only whole messages, at microseconds each.

#include <string>
#include <string_view>

namespace trpc::internal {

// Appends `text` in quotes and on one line. Returns false if it had to replace bytes that are not UTF-8.
bool AppendJsonString(std::string_view text, std::string& json);

// Each function skips leading white space. After one has failed, only Take and TakeWord leave the scanner usable.
class JsonScanner {
 public:
  explicit JsonScanner(std::string_view json) : rest_(json) {}

  // The next character, or 0 at the end.
  char Peek() {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\n' || rest_[0] == '\r' || rest_[0] == '\t')) {
      rest_.remove_prefix(1);
    }
    return rest_.empty() ? '\0' : rest_[0];
  }
  bool AtEnd() { return Peek() == '\0' && rest_.empty(); }
  bool Take(char c) {
    if (Peek() != c) return false;
    rest_.remove_prefix(1);
    return true;
  }
  bool TakeWord(std::string_view word);
  // Replaces `text`.
  bool TakeString(std::string& text);
  // Empty if there is no number.
  std::string_view TakeNumber();
  // Fails on values nested deeper than `depth`, and on numbers beyond the range of a double.
  bool SkipValue(int depth);

  // Calls `bool member(const std::string& key)` to take each value.
  template <typename Member>
  bool TakeObject(Member member) {
    std::string key;
    return TakeList('{', '}', [&] { return TakeString(key) && Take(':') && member(key); });
  }
  // Calls `bool element()` to take each value.
  template <typename Element>
  bool TakeArray(Element element) {
    return TakeList('[', ']', element);
  }

 private:
  template <typename Item>
  bool TakeList(char open, char close, Item item) {
    if (!Take(open)) return false;
    if (Take(close)) return true;
    do {
      if (!item()) return false;
    } while (Take(','));
    return Take(close);
  }
  bool TakeEscape(std::string& text);

  std::string_view rest_;
};

}  // namespace trpc::internal
