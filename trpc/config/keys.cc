#include "trpc/config/keys.h"

#include <fmt/core.h>

#include "trpc/config/internal/messages.h"
#include "trpc/runtime/check.h"

namespace trpc {

Key& Key::OnRead(Hook hook) {
  on_read.push_back(std::move(hook));
  return *this;
}

Key& Key::Check(Hook hook) {
  checks.push_back(std::move(hook));
  return *this;
}

Key& Key::Automatic(std::string meaning) {
  automatic = std::move(meaning);
  print = [inner = std::move(print)] {
    std::vector<std::string> texts = inner();
    if (texts.size() == 1 && (texts[0].empty() || texts[0] == "0")) texts.clear();
    return texts;
  };
  return *this;
}

Key& Key::Lacks(std::vector<std::string> values) {
  lacks = std::move(values);
  return *this;
}

Key& Key::IgnoredIf(std::function<bool()> condition) {
  ignored_if = std::move(condition);
  return *this;
}

Key& Key::Secret() {
  secret = true;
  return *this;
}

Key& Keys::Add(std::string_view name, std::map<std::string, std::string>& field, std::string_view help) {
  Key& key = AddKey(Key::Kind::kPairs, name, help);
  key.type = "map of names to text";
  key.pairs = &field;
  return key;
}

Key& Keys::AddCpus(std::string_view name, CpuList& field, std::string_view help) {
  Key& key = AddValue(name, help, "CPU list", Setter(field, ParseCpuList), [&field] {
    return field.empty() ? std::vector<std::string>() : std::vector{FormatCpuList(field)};
  });
  key.automatic = "every usable CPU";
  return key;
}

Key& Keys::AddChoice(std::string_view name, std::string& field, const std::vector<std::string>& words,
                     std::string_view help) {
  return AddWords(
      name, help, words, [&field, words](size_t i) { field = words[i]; }, [&field] { return std::vector{field}; });
}

Key& Keys::AddSection(std::string_view name, std::function<void(Keys&)> declare) {
  return AddNested(
      Key::Kind::kSection, name, [] { return size_t{1}; }, [] {},
      [declare = std::move(declare)](Keys& keys, size_t /*index*/) { declare(keys); });
}

void Keys::Ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) AddKey(Key::Kind::kIgnored, name, "");
}

void Keys::Refuse(std::string_view name, std::string_view feature) { AddKey(Key::Kind::kRefused, name, feature); }

const Key* Keys::Find(std::string_view name) const {
  const auto found = std::ranges::find(keys_, name, &Key::name);
  return found == keys_.end() ? nullptr : &*found;
}

Key& Keys::AddKey(Key::Kind kind, std::string_view name, std::string_view help) {
  TRPC_CHECK(Find(name) == nullptr, "a config key is declared twice");
  return keys_.emplace_back(Key{.kind = kind, .name = std::string(name), .help = std::string(help)});
}

Key& Keys::AddValue(std::string_view name, std::string_view help, std::string type, Parse parse, Print print) {
  Key& key = AddKey(Key::Kind::kValue, name, help);
  key.type = std::move(type);
  key.parse = std::move(parse);
  key.print = std::move(print);
  return key;
}

Key& Keys::AddWords(std::string_view name, std::string_view help, const std::vector<std::string>& words,
                    std::function<void(size_t)> choose, Print print) {
  auto parse = [words, choose = std::move(choose)](std::string_view text) -> Status {
    const auto found = std::ranges::find(words, internal::Fold(text), internal::Fold);
    if (found == words.end()) {
      return internal::Invalid(fmt::format("{} is not one of: {}", internal::Quote(text), internal::Join(words)));
    }
    choose(found - words.begin());
    return {};
  };
  return AddValue(name, help, internal::Join(words), std::move(parse), std::move(print));
}

Key& Keys::AddNested(Key::Kind kind, std::string_view name, std::function<size_t()> size, std::function<void()> append,
                     std::function<void(Keys&, size_t)> declare) {
  Key& key = AddKey(kind, name, "");
  key.size = std::move(size);
  key.append = std::move(append);
  key.declare = std::move(declare);
  return key;
}

}  // namespace trpc
