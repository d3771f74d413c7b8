// Builds the tree from yaml-cpp's events. Its own tree has no merge keys, allows duplicate keys and cycles, and puts
// no bound on what aliases expand to.

#include "trpc/config/internal/yaml.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <sstream>
#include <utility>

#include "trpc/config/internal/messages.h"

namespace trpc::internal {
namespace {

using Kind = ConfigNode::Kind;
using ValuePtr = std::shared_ptr<const YamlValue>;

constexpr size_t kMaxHeight = 64;
constexpr size_t kMaxWeight = size_t{16} << 20;
constexpr size_t kWeightOfValue = 16;
constexpr std::string_view kMergeKey = "<<";
constexpr const char* kTabMessage = "this line is indented with a tab; YAML needs spaces";

// Throwing is the only way to stop yaml-cpp's parser.
[[noreturn]] void Fail(const YAML::Mark& mark, const std::string& message) {
  throw YAML::ParserException(mark, message);
}

bool IndentedWithTab(std::string_view line) {
  const size_t content = line.find_first_not_of(" \t\r");
  return content != std::string_view::npos && line[content] != '#' && line.find('\t') < content;
}

// What stands between "${" and "}".
std::string VariableValue(std::string_view reference, const YAML::Mark& mark) {
  const size_t split = reference.find(":-");
  const std::string name(reference.substr(0, split));
  const char* value = std::getenv(name.c_str());
  if (split != std::string_view::npos && (value == nullptr || *value == '\0')) {
    return std::string(reference.substr(split + 2));
  }
  if (value == nullptr) {
    Fail(mark, fmt::format("the environment variable {} is not set; write ${{NAME:-default}} to give it a default, or "
                           "$${{ for a plain ${{",
                           Quote(name)));
  }
  return value;
}

class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const std::vector<std::string>& lines) : lines_(lines) {}

  ValuePtr root() const { return root_ ? root_ : std::make_shared<const YamlValue>(); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // A closing "---" makes an empty second document. At some stray text the parser yields empty ones without end.
    if (++documents_ > 2) Fail(mark, "unexpected text; the file must be one YAML document");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Finish({.weight = Spend(kWeightOfValue, mark)}, mark, anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    CheckIndentation(mark);
    YamlValue value{.kind = Kind::kScalar, .text = ExpectsKey() ? text : Substitute(text, mark)};
    value.weight = Spend(kWeightOfValue + value.text.size(), mark);
    Finish(std::move(value), mark, anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) Fail(mark, "this alias is inside the value that it names");
    Spend(found->second->weight, mark);
    Attach(found->second, mark);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    Open(Kind::kList, mark, anchor, style);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    Open(Kind::kMap, mark, anchor, style);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  // A list or map whose end has not come.
  struct Collection {
    YamlValue value{};
    YAML::Mark mark{};
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool flow = false;
    std::optional<std::string> pending_key{};
    absl::flat_hash_map<std::string, int> key_lines{};
    std::vector<ValuePtr> merged{};
  };

  bool ExpectsKey() const {
    return !open_.empty() && open_.back().value.kind == Kind::kMap && !open_.back().pending_key;
  }

  void CheckIndentation(const YAML::Mark& mark) {
    if (!open_.empty() && open_.back().flow) return;
    const auto line = static_cast<size_t>(mark.line);
    if (line == checked_line_ || line >= lines_.size()) return;
    checked_line_ = line;
    if (IndentedWithTab(lines_[line])) Fail(mark, kTabMessage);
  }

  size_t Spend(size_t weight, const YAML::Mark& mark) {
    CheckWeight(weight, mark);
    weight_ += weight;
    return weight;
  }

  void CheckWeight(size_t more, const YAML::Mark& mark) const {
    if (weight_ + more <= kMaxWeight) return;
    Fail(mark, fmt::format("aliases and variables expand the file to more than {} MiB", kMaxWeight >> 20));
  }

  void CheckHeight(size_t below, const YAML::Mark& mark) const {
    if (open_.size() + below > kMaxHeight) Fail(mark, fmt::format("nested more than {} levels deep", kMaxHeight));
  }

  // Done to each value rather than to the file, so that a variable's text cannot add keys.
  std::string Substitute(std::string_view text, const YAML::Mark& mark) const {
    std::string result;
    for (size_t start = text.find("${"); start != std::string_view::npos; start = text.find("${")) {
      result += text.substr(0, start);
      if (start > 0 && text[start - 1] == '$') {
        result += '{';
        text.remove_prefix(start + 2);
        continue;
      }
      const size_t end = text.find('}', start);
      if (end == std::string_view::npos) Fail(mark, "${ has no closing }; write $${ for a plain ${");
      result += VariableValue(text.substr(start + 2, end - start - 2), mark);
      CheckWeight(result.size(), mark);
      text.remove_prefix(end + 1);
    }
    return result.append(text);
  }

  void Open(Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor, YAML::EmitterStyle::value style) {
    CheckIndentation(mark);
    CheckHeight(1, mark);
    open_.push_back({.value = {.kind = kind, .height = 1, .weight = Spend(kWeightOfValue, mark)},
                     .mark = mark,
                     .anchor = anchor,
                     .flow = style == YAML::EmitterStyle::Flow});
  }

  void Close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    // A map's own keys win over merged ones, and earlier merges over later.
    for (const ValuePtr& source : closed.merged) {
      for (const YamlValue::Child& child : source->children) {
        if (closed.key_lines.emplace(child.key, child.line).second) closed.value.children.push_back(child);
      }
    }
    Finish(std::move(closed.value), closed.mark, closed.anchor);
  }

  void Finish(YamlValue value, const YAML::Mark& mark, YAML::anchor_t anchor) {
    const auto shared = std::make_shared<const YamlValue>(std::move(value));
    if (anchor != YAML::NullAnchor) anchors_[anchor] = shared;
    Attach(shared, mark);
  }

  void Attach(const ValuePtr& value, const YAML::Mark& mark) {
    CheckHeight(value->height, mark);
    if (open_.empty()) {
      if (documents_ == 1) {
        root_ = value;
      } else if (value->kind != Kind::kEmpty) {
        Fail(mark, "a second YAML document begins here; check the indentation, or remove the \"---\" above");
      }
      return;
    }
    Collection& parent = open_.back();
    parent.value.height = std::max(parent.value.height, value->height + 1);
    parent.value.weight += value->weight;
    if (parent.value.kind == Kind::kList) {
      parent.value.children.push_back({.line = mark.line + 1, .value = value});
    } else if (!parent.pending_key) {
      AttachKey(parent, *value, mark);
    } else if (std::string key = *std::exchange(parent.pending_key, std::nullopt); key == kMergeKey) {
      AttachMerge(parent, value, mark);
    } else {
      const int line = parent.key_lines.at(key);
      parent.value.children.push_back({.key = std::move(key), .line = line, .value = value});
    }
  }

  static void AttachKey(Collection& map, const YamlValue& key, const YAML::Mark& mark) {
    if (key.kind != Kind::kScalar) Fail(mark, "a key must be text");
    const auto [first, added] = map.key_lines.emplace(key.text, mark.line + 1);
    if (!added) Fail(mark, fmt::format("duplicate key {}; it is also on line {}", Quote(key.text), first->second));
    map.pending_key = key.text;
  }

  static void AttachMerge(Collection& map, const ValuePtr& value, const YAML::Mark& mark) {
    if (value->kind == Kind::kList) {
      for (const YamlValue::Child& item : value->children) map.merged.push_back(item.value);
    } else {
      map.merged.push_back(value);
    }
    for (const ValuePtr& source : map.merged) {
      if (source->kind != Kind::kMap && source->kind != Kind::kEmpty) Fail(mark, "<< takes a map or a list of maps");
    }
  }

  const std::vector<std::string>& lines_;
  size_t checked_line_ = std::string::npos;
  std::vector<Collection> open_;
  absl::flat_hash_map<YAML::anchor_t, ValuePtr> anchors_;
  ValuePtr root_;
  size_t weight_ = 0;
  int documents_ = 0;
};

std::string Explain(const YAML::Exception& error, std::string_view line) {
  if (IndentedWithTab(line)) return kTabMessage;
  if (line.find("\xc2\xa0") != std::string_view::npos) return "this line has a no-break space; YAML needs plain ones";
  if (error.msg == YAML::ErrorMsg::UNKNOWN_TOKEN) {
    // What follows a key may be a secret.
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) return fmt::format("{} is not YAML", Quote(Trim(line)));
    return fmt::format("the line of {} is not YAML; try quotes around the value", Quote(Trim(line.substr(0, colon))));
  }
  if (error.msg == YAML::ErrorMsg::MAP_VALUE || error.msg == YAML::ErrorMsg::END_OF_MAP ||
      error.msg == YAML::ErrorMsg::END_OF_SEQ) {
    return error.msg + "; check the indentation, and that each key ends in \": \"";
  }
  const bool in_flow = error.msg == YAML::ErrorMsg::END_OF_MAP_FLOW || error.msg == YAML::ErrorMsg::END_OF_SEQ_FLOW;
  if (in_flow && line.find("${") != std::string_view::npos) return "inside { } or [ ], put ${NAME} in quotes";
  std::string message = error.msg;  // It may end in a character of the file.
  std::ranges::replace_if(message, absl::ascii_iscntrl, '?');
  return message;
}

}  // namespace

Result<ValuePtr> ParseYaml(std::string_view text, std::string_view file) {
  if (text.size() > kMaxConfigSize) {
    return At(file, Invalid(fmt::format("the file is larger than {} MiB", kMaxConfigSize >> 20)));
  }
  std::string source(text);
  // YAML also ends a line at a lone CR, but yaml-cpp does not.
  if (source.find('\n') == std::string::npos) std::ranges::replace(source, '\r', '\n');
  std::vector<std::string> lines = absl::StrSplit(source, '\n');
  // Nor does it allow a tab before a comment or on a blank line.
  for (std::string& line : lines) {
    if (line.starts_with('\t') && !IndentedWithTab(line)) line.clear();
  }
  std::istringstream stream(absl::StrJoin(lines, "\n"));
  TreeBuilder builder(lines);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    const size_t line = std::min(static_cast<size_t>(std::max(error.mark.line, 0)), lines.size() - 1);
    return At(fmt::format("{}:{}", file, line + 1), Invalid(Explain(error, lines[line])));
  }
  return builder.root();
}

}  // namespace trpc::internal
