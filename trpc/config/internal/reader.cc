#include "trpc/config/internal/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "trpc/config/internal/messages.h"

namespace trpc::internal {
namespace {

using Kind = ConfigNode::Kind;

Status RunAll(std::span<const Key::Hook> hooks, const ConfigNode& blamed) {
  for (const Key::Hook& hook : hooks) {
    if (Status status = hook(); !status.ok()) return blamed.Blame(std::move(status));
  }
  return {};
}

Status ParseText(const Key& key, std::string_view text, const ConfigNode& blamed) {
  Status status = key.parse(text);
  if (!status.ok() && std::ranges::count(key.lacks, Fold(text)) > 0) {
    status = Unsupported(fmt::format("{}; the choices are: {}", Quote(text), key.type));
  }
  return blamed.Blame(std::move(status));
}

Status ReadValue(const Key& key, const ConfigNode& node) {
  if (node.kind() == Kind::kList || node.kind() == Kind::kMap) return node.Expect(Kind::kScalar);
  return ParseText(key, node.text(), node);
}

Status ExpectOrEmpty(const ConfigNode& node, Kind kind) {
  return node.kind() == Kind::kEmpty ? Status() : node.Expect(kind);
}

bool IsOff(const ConfigNode& node) {
  if (node.text().empty()) return node.children().empty();
  const Result<bool> on = Scalar<bool>::Parse(node.text());
  return on.ok() && !*on;
}

// Whether `node` has what `key` would: a list of sections, or some key of that section.
bool HasShapeOf(const ConfigNode& node, const Key& key) {
  if (key.kind == Key::Kind::kSections) return node.item(0).kind() == Kind::kMap;
  if (key.kind != Key::Kind::kSection || key.size() == 0) return false;
  Keys nested;
  key.declare(nested, 0);
  return std::ranges::any_of(nested.all(), [&](const Key& inner) { return node[inner.name].present(); });
}

// Where others are allowed: an error if `node` was surely meant for `key`.
Status CheckNotMeantFor(const Key& key, const ConfigNode& node) {
  const auto error = [&node](const std::string& advice) {
    return At(node.origin(), Invalid(fmt::format("unknown key {}; {}", Quote(node.path()), advice)));
  };
  const size_t stem = std::min<size_t>(key.name.size(), 4);
  const bool same_stem = Fold(node.key()).starts_with(key.name.substr(0, stem));
  if (OneSlipApart(node.key(), key.name) || (same_stem && HasShapeOf(node, key))) {
    return error(fmt::format("did you mean {}?", Quote(key.name)));
  }
  if (key.kind != Key::Kind::kSection || key.size() == 0) return {};
  Keys nested;
  key.declare(nested, 0);
  const Key* inner = nested.Find(node.key());
  if (inner != nullptr && HasShapeOf(node, *inner)) return error(fmt::format("indent it under {}", Quote(key.name)));
  return {};
}

// What to do about an undeclared key. May add an entry to an empty list or optional section, to learn its keys.
std::string Advise(const Keys& keys, const std::string& unknown) {
  std::vector<std::string> known;
  for (const Key& key : keys.all()) known.push_back(key.name);
  if (std::ranges::none_of(known, [&](const std::string& name) { return OneSlipApart(unknown, name); })) {
    for (const Key& key : keys.all()) {
      if (!key.declare) continue;
      if (key.size() == 0) key.append();
      Keys nested;
      key.declare(nested, 0);
      if (nested.Find(unknown) == nullptr) continue;
      return fmt::format("it belongs {} {}", key.kind == Key::Kind::kSections ? "in an entry of" : "under",
                         Quote(key.name));
    }
  }
  return Suggest(unknown, known);
}

class Reader {
 public:
  // With no file, fields keep their values and are only checked.
  explicit Reader(bool has_file) : has_file_(has_file) {}

  Status ReadSection(const ConfigNode& node, const std::function<void(Keys&)>& declare) {
    Keys keys;
    declare(keys);
    if (const auto secret = std::ranges::find(keys.all(), true, &Key::secret);
        secret != keys.all().end() && node.kind() == Kind::kScalar) {
      return node.Blame(Invalid(fmt::format("expected keys, such as {}, found a single value", Quote(secret->name))));
    }
    if (Status status = ExpectOrEmpty(node, Kind::kMap); !status.ok()) return status;
    if (has_file_ && keys.origin() != nullptr) *keys.origin() = node.origin();
    for (const ConfigNode& child : node.children()) {
      if (keys.Find(child.key()) != nullptr) continue;
      if (Status status = ReadUndeclared(keys, node, child); !status.ok()) return status;
    }
    for (const Key& key : keys.all()) {
      if (Status status = ReadKey(key, node[key.name]); !status.ok()) return status;
    }
    for (const Key& key : keys.all()) {
      if (const ConfigNode child = node[key.name]; child.present()) {
        if (Status status = RunAll(key.on_read, child); !status.ok()) return status;
        if (key.ignored_if && key.ignored_if()) unread_.ignored.push_back(child.path());
      }
    }
    for (const Key& key : keys.all()) {
      if (Status status = RunAll(key.checks, node[key.name]); !status.ok()) return status;
    }
    return has_file_ ? RunAll(keys.on_read(), node) : Status();
  }

  UnreadKeys TakeUnread() { return std::move(unread_); }

 private:
  Status ReadUndeclared(const Keys& keys, const ConfigNode& section, const ConfigNode& child) {
    if (keys.allows_others()) {
      for (const Key& key : keys.all()) {
        if (Status status = CheckNotMeantFor(key, child); !status.ok()) return status;
      }
      unread_.left_to_application.push_back(child.path());
      return {};
    }
    return At(child.origin(), Invalid(fmt::format("unknown {} {} in {}; {}", keys.noun(), Quote(child.key()),
                                                  section.path(), Advise(keys, child.key()))));
  }

  Status ReadKey(const Key& key, const ConfigNode& node) {
    switch (key.kind) {
      case Key::Kind::kValue:
      case Key::Kind::kValues:
        if (!has_file_) return CheckValues(key, node);
        if (!node.present()) return {};
        return key.kind == Key::Kind::kValue ? ReadValue(key, node) : ReadValues(key, node);
      case Key::Kind::kPairs:
        return node.present() ? ReadPairs(key, node) : Status();
      case Key::Kind::kSection:
        if (node.present() && key.size() == 0) key.append();
        return key.size() == 0 ? Status() : ReadNested(key, 0, node);
      case Key::Kind::kSections:
        return ReadSections(key, node);
      case Key::Kind::kIgnored:
        if (node.present()) unread_.ignored.push_back(node.path());
        return {};
      case Key::Kind::kRefused:
        return IsOff(node) ? Status() : node.Blame(Unsupported(key.help));
    }
    return {};
  }

  // A value is valid if the reader would have taken it.
  static Status CheckValues(const Key& key, const ConfigNode& place) {
    const std::vector<std::string> texts = key.print();
    if (key.clear) key.clear();
    for (const std::string& text : texts) {
      if (Status status = ParseText(key, text, place); !status.ok()) return status;
    }
    return {};
  }

  static Status ReadValues(const Key& key, const ConfigNode& node) {
    if (Status status = ExpectOrEmpty(node, Kind::kList); !status.ok()) return status;
    key.clear();
    for (const ConfigNode& item : node.children()) {
      if (Status status = ReadValue(key, item); !status.ok()) return status;
    }
    return {};
  }

  static Status ReadPairs(const Key& key, const ConfigNode& node) {
    if (key.secret && node.kind() == Kind::kScalar) return node.Blame(Invalid("expected keys, found a single value"));
    if (Status status = ExpectOrEmpty(node, Kind::kMap); !status.ok()) return status;
    key.pairs->clear();
    for (const ConfigNode& pair : node.children()) {
      if (Status status = ExpectOrEmpty(pair, Kind::kScalar); !status.ok()) return status;
      key.pairs->emplace(pair.key(), pair.text());
    }
    return {};
  }

  Status ReadSections(const Key& key, const ConfigNode& node) {
    if (Status status = ExpectOrEmpty(node, Kind::kList); !status.ok()) return status;
    for (size_t i = 0; !has_file_ && i < key.size(); ++i) {
      if (Status status = ReadNested(key, i, node.item(i)); !status.ok()) return status;
    }
    if (node.present()) key.clear();
    for (const ConfigNode& item : node.children()) {
      if (Status status = item.Expect(Kind::kMap); !status.ok()) return status;
      key.append();
      if (Status status = ReadNested(key, key.size() - 1, item); !status.ok()) return status;
    }
    return {};
  }

  Status ReadNested(const Key& key, size_t index, const ConfigNode& node) {
    return ReadSection(node, [&](Keys& keys) { key.declare(keys, index); });
  }

  const bool has_file_;
  UnreadKeys unread_;
};

}  // namespace

Result<UnreadKeys> ReadKeys(const ConfigNode& node, const std::function<void(Keys&)>& declare) {
  Reader reader(/*has_file=*/true);
  if (Status status = reader.ReadSection(node, declare); !status.ok()) return status;
  return reader.TakeUnread();
}

Status CheckKeys(const ConfigNode& place, const std::function<void(Keys&)>& declare) {
  return Reader(/*has_file=*/false).ReadSection(place, declare);
}

}  // namespace trpc::internal
