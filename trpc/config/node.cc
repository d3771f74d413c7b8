#include "trpc/config/node.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/reader.h"
#include "trpc/config/internal/small_file.h"
#include "trpc/config/internal/yaml.h"

namespace trpc {

using internal::YamlValue;

Result<ConfigNode> ConfigNode::Parse(std::string_view yaml, std::string_view file) {
  Result<std::shared_ptr<const YamlValue>> value = internal::ParseYaml(yaml, file);
  if (!value.ok()) return std::move(value).status();
  ConfigNode root;
  root.value_ = *std::move(value);
  root.file_ = std::make_shared<const std::string>(file);
  root.line_ = 1;
  return root;
}

Result<ConfigNode> ConfigNode::Load(const std::string& path) {
  // One byte past the limit is enough to refuse a file, however long it is.
  const Result<std::string> text = internal::ReadFileStart("the config", path, internal::kMaxConfigSize + 1);
  if (!text.ok()) return text.status();
  // More likely a failed copy than a wish for a server on a random port.
  if (text->empty()) return internal::At(path, internal::Invalid("the file is empty"));
  return Parse(*text, path);
}

ConfigNode::Kind ConfigNode::kind() const { return value_ ? value_->kind : Kind::kEmpty; }

std::string_view ConfigNode::text() const { return value_ ? std::string_view(value_->text) : std::string_view(); }

std::string ConfigNode::origin() const { return file_ ? fmt::format("{}:{}", *file_, line_) : ""; }

ConfigNode ConfigNode::operator[](std::string_view key) const {
  if (kind() == Kind::kMap) {
    const auto found = std::ranges::find(value_->children, key, &YamlValue::Child::key);
    if (found != value_->children.end()) return Child(found - value_->children.begin());
  }
  return Absent(key, PathOfKey(key));
}

ConfigNode ConfigNode::item(size_t index) const {
  return kind() == Kind::kList && index < value_->children.size() ? Child(index) : Absent("", PathOfItem(index));
}

std::vector<ConfigNode> ConfigNode::children() const {
  std::vector<ConfigNode> children(value_ ? value_->children.size() : 0);
  for (size_t i = 0; i < children.size(); ++i) children[i] = Child(i);
  return children;
}

Status ConfigNode::Read(const std::function<void(Keys&)>& declare) const {
  return internal::ReadKeys(*this, declare).status();
}

Status ConfigNode::Expect(Kind expected) const {
  if (kind() == expected) return {};
  constexpr std::array kNames = {"nothing", "a single value", "a list (\"- \" before each entry)",
                                 "keys (\"name: value\")"};
  const std::string found = kind() == Kind::kScalar ? internal::Quote(text()) : kNames[static_cast<size_t>(kind())];
  return Blame(internal::Invalid(fmt::format("expected {}, found {}", kNames[static_cast<size_t>(expected)], found)));
}

Status ConfigNode::Blame(Status status) const {
  if (status.ok()) return status;
  return internal::At(origin(), internal::At(path_, std::move(status)));
}

ConfigNode ConfigNode::Child(size_t index) const {
  const YamlValue::Child& child = value_->children[index];
  ConfigNode node = Absent(child.key, kind() == Kind::kMap ? PathOfKey(child.key) : PathOfItem(index));
  node.value_ = child.value;
  node.line_ = child.line;
  return node;
}

ConfigNode ConfigNode::Absent(std::string_view key, std::string path) const {
  ConfigNode node;
  node.file_ = file_;
  node.line_ = line_;
  node.key_ = key;
  node.path_ = std::move(path);
  return node;
}

std::string ConfigNode::PathOfKey(std::string_view key) const {
  const bool plain = std::ranges::none_of(key, absl::ascii_iscntrl);
  return fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", plain ? std::string(key) : internal::Quote(key));
}

std::string ConfigNode::PathOfItem(size_t index) const { return fmt::format("{}[{}]", path_, index); }

}  // namespace trpc
