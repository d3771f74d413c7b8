#include "trpc/config/internal/writer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <string_view>
#include <vector>

#include "trpc/config/internal/messages.h"

namespace trpc::internal {
namespace {

using Lines = std::vector<std::string>;

std::string YamlScalar(const std::string& text) {
  const bool plain = !text.empty() && Fold(text) != "null" && text != "-" && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_./-").find(c) != std::string_view::npos;
  });
  return plain ? text : QuoteWhole(absl::StrReplaceAll(text, {{"${", "$${"}}));
}

// Empty if the field is unset.
std::string YamlValueOf(const Key& key) {
  const auto shown = [&key](const std::string& text) {
    return YamlScalar(key.secret && !text.empty() ? "<hidden>" : text);
  };
  if (key.pairs != nullptr) {
    Lines pairs;
    for (const auto& [name, text] : *key.pairs) pairs.push_back(fmt::format("{}: {}", YamlScalar(name), shown(text)));
    return fmt::format("{{{}}}", Join(pairs));
  }
  Lines texts = key.print();
  std::ranges::transform(texts, texts.begin(), shown);
  return key.kind == Key::Kind::kValues ? fmt::format("[{}]", Join(texts)) : Join(texts);
}

Lines YamlLines(const Keys& keys);

Lines NestedYamlLines(const Key& key) {
  const bool list = key.kind == Key::Kind::kSections;
  Lines lines;
  for (size_t i = 0; i < key.size(); ++i) {
    Keys nested;
    key.declare(nested, i);
    std::string_view indent = list ? "  - " : "  ";
    for (const std::string& line : YamlLines(nested)) {
      lines.push_back(fmt::format("{}{}", indent, line));
      if (list) indent = "    ";
    }
  }
  if (!lines.empty()) lines.insert(lines.begin(), key.name + ":");
  return lines;
}

Lines YamlLines(const Keys& keys) {
  Lines lines;
  for (const Key& key : keys.all()) {
    if (key.ignored_if && key.ignored_if()) continue;
    if (key.declare) {
      std::ranges::move(NestedYamlLines(key), std::back_inserter(lines));
    } else if (key.print || key.pairs != nullptr) {
      if (const std::string value = YamlValueOf(key); !value.empty()) {
        lines.push_back(fmt::format("{}: {}", key.name, value));
      } else if (!key.automatic.empty()) {
        lines.push_back(fmt::format("# {}: {}", key.name, key.automatic));
      }
    }
  }
  return lines;
}

struct Table {
  std::string path{};
  std::string rows{};
  Lines ignored{};
  Lines refused{};
};

void AddRow(const Key& key, const std::string& name, Table& table) {
  const std::string value = YamlValueOf(key);
  std::string initial = key.automatic;
  if (!value.empty() && value != "\"\"") initial = fmt::format("`{}`", value);
  table.rows += fmt::format("| `{}` | {} | {} | {} |\n", name, key.type, initial, key.help);
  for (const std::string& lacking : key.lacks) table.refused.push_back(fmt::format("`{}: {}`", name, lacking));
}

// `prefix` leads from the table's section to these keys.
void FillTable(const Keys& keys, const std::string& prefix, Table& table, std::deque<Table>& tables) {
  for (const Key& key : keys.all()) {
    const std::string name = prefix + key.name;
    if (key.kind == Key::Kind::kIgnored) {
      table.ignored.push_back(fmt::format("`{}`", name));
    } else if (key.kind == Key::Kind::kRefused) {
      table.refused.push_back(fmt::format("`{}` ({})", name, key.help));
    } else if (key.print || key.pairs != nullptr) {
      AddRow(key, name, table);
    } else {
      if (key.size() == 0) key.append();
      Keys nested;
      key.declare(nested, 0);
      if (table.path.empty()) {
        FillTable(nested, "", tables.emplace_back(Table{.path = name}), tables);
      } else if (key.kind == Key::Kind::kSections) {
        FillTable(nested, "", tables.emplace_back(Table{.path = fmt::format("{}.{}[]", table.path, name)}), tables);
      } else {
        FillTable(nested, name + ".", table, tables);
      }
    }
  }
}

}  // namespace

std::string WriteYaml(const std::function<void(Keys&)>& declare) {
  Keys keys;
  declare(keys);
  std::string text;
  for (const std::string& line : YamlLines(keys)) text += line + "\n";
  return text;
}

std::string WriteReference(const std::function<void(Keys&)>& declare) {
  Keys keys;
  declare(keys);
  Table top;
  std::deque<Table> tables;
  FillTable(keys, "", top, tables);
  std::string text;
  for (const Table& table : tables) {
    text += fmt::format("\n### `{}`\n", table.path);
    if (!table.rows.empty()) text += "\n| Key | Values | Default | Meaning |\n| --- | --- | --- | --- |\n" + table.rows;
    if (!table.ignored.empty()) text += fmt::format("\nAccepted with no effect: {}.\n", Join(table.ignored));
    if (!table.refused.empty()) text += fmt::format("\nRefused: {}.\n", Join(table.refused));
  }
  return text;
}

}  // namespace trpc::internal
