#pragma once

// The keys of one section of a config file, each bound to the field that holds its value. Reading, validation,
// printing and the reference manual all follow from these declarations. A field's initial value is the key's default.
//
//   keys.Add("workers", options.workers, Range{1, 64}, "How many threads.");

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "trpc/config/scalar.h"
#include "trpc/runtime/result.h"
#include "trpc/runtime/topology.h"

namespace trpc {

class Keys;

// One declared key. Keys fills in the fields; a declaration refines it through the methods.
struct Key {
  enum class Kind : uint8_t { kValue, kValues, kPairs, kSection, kSections, kIgnored, kRefused };
  using Hook = std::function<Status()>;

  // Runs if the file gives this key, once every key of the section has been read.
  Key& OnRead(Hook hook);
  // Runs after that, given or not, and also on a config built in code. An error is blamed on this key.
  Key& Check(Hook hook);
  // Says that a field left zero, empty or unset stands for this, such as "one per CPU".
  Key& Automatic(std::string meaning);
  // Values that are refused as features we lack, and not as mistakes.
  Key& Lacks(std::vector<std::string> values);
  // Has the key reported as having no effect if, once its section has been read, `condition` holds.
  Key& IgnoredIf(std::function<bool()> condition);
  // Keeps the value out of printed configs and of messages.
  Key& Secret();

  Kind kind = Kind::kValue;
  std::string name{};
  // Markdown. For kRefused, the feature.
  std::string help{};
  std::vector<Hook> on_read{};
  std::vector<Hook> checks{};
  std::function<bool()> ignored_if{};
  // For kValues and kSections: a list in the file replaces the default.
  std::function<void()> clear{};

  // For kValue and kValues. `print` gives what `parse` reads back: no text at all for a field that is unset.
  std::string type{};
  std::string automatic{};
  std::vector<std::string> lacks{};
  bool secret = false;
  std::function<Status(std::string_view)> parse{};  // For kValues, appends.
  std::function<std::vector<std::string>()> print{};

  // For kPairs.
  std::map<std::string, std::string>* pairs = nullptr;

  // For kSection and kSections: how many there are, adding one, and the keys of each.
  std::function<size_t()> size{};
  std::function<void()> append{};
  std::function<void(Keys&, size_t)> declare{};
};

class Keys {
 public:
  // The spellings of each value. The first is the one that is printed.
  template <typename T>
  using Choices = std::vector<std::pair<std::string, T>>;
  template <typename T>
  using Declare = std::type_identity_t<std::function<void(Keys&, T&)>>;

  Keys() = default;
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;

  template <ScalarValue T>
  Key& Add(std::string_view name, T& field, std::string_view help) {
    return AddValue(name, help, Scalar<T>::Describe(), Setter(field, Scalar<T>::Parse),
                    [&field] { return std::vector{Scalar<T>::Print(field)}; });
  }
  template <std::integral T>
  Key& Add(std::string_view name, T& field, Range range, std::string_view help) {
    range = {std::max(range.min, Range::Of<T>().min), std::min(range.max, Range::Of<T>().max)};
    return AddValue(name, help, range.Describe(),
                    Setter(field, [range](std::string_view text) { return range.Parse(text); }),
                    [&field] { return std::vector{Scalar<T>::Print(field)}; });
  }
  template <ScalarValue T>
  Key& Add(std::string_view name, std::optional<T>& field, std::string_view help) {
    return AddValue(name, help, Scalar<T>::Describe(), Setter(field, Scalar<T>::Parse),
                    [&field] { return field ? std::vector{Scalar<T>::Print(*field)} : std::vector<std::string>(); });
  }
  // A list of values.
  template <ScalarValue T>
  Key& Add(std::string_view name, std::vector<T>& field, std::string_view help) {
    const auto append = [&field](std::string_view text) {
      Result<T> value = Scalar<T>::Parse(text);
      if (value.ok()) field.push_back(std::move(*value));
      return value.status();
    };
    Key& key = AddValue(name, help, "list of " + Scalar<T>::Describe(), append, [&field] {
      std::vector<std::string> texts(field.size());
      for (size_t i = 0; i < field.size(); ++i) texts[i] = Scalar<T>::Print(field[i]);
      return texts;
    });
    key.kind = Key::Kind::kValues;
    key.clear = [&field] { field.clear(); };
    return key;
  }
  // Texts under names of the user's choosing.
  Key& Add(std::string_view name, std::map<std::string, std::string>& field, std::string_view help);
  // Such as "0-4,6".
  Key& AddCpus(std::string_view name, CpuList& field, std::string_view help);
  // One of some words, in any letter case.
  template <typename T>
  Key& AddChoice(std::string_view name, T& field, const Choices<std::type_identity_t<T>>& choices,
                 std::string_view help) {
    std::vector<std::string> words(choices.size());
    for (size_t i = 0; i < choices.size(); ++i) words[i] = choices[i].first;
    const auto print = [&field, choices] {
      for (const auto& [word, value] : choices) {
        if (value == field) return std::vector{word};
      }
      return std::vector<std::string>();
    };
    return AddWords(name, help, words, [&field, choices](size_t i) { field = choices[i].second; }, print);
  }
  Key& AddChoice(std::string_view name, std::string& field, const std::vector<std::string>& words,
                 std::string_view help);

  // Keys nested under `name`.
  Key& AddSection(std::string_view name, std::function<void(Keys&)> declare);
  // The same, for a field that is set if the file has the key, even with nothing under it.
  template <typename T>
  Key& AddSection(std::string_view name, std::optional<T>& field, Declare<T> declare) {
    return AddNested(
        Key::Kind::kSection, name, [&field] { return field ? size_t{1} : size_t{0}; }, [&field] { field.emplace(); },
        [&field, declare = std::move(declare)](Keys& keys, size_t /*index*/) { declare(keys, field.value()); });
  }
  // A list of sections.
  template <typename T>
  Key& AddSections(std::string_view name, std::vector<T>& field, Declare<T> declare) {
    Key& key = AddNested(
        Key::Kind::kSections, name, [&field] { return field.size(); }, [&field] { field.emplace_back(); },
        [&field, declare = std::move(declare)](Keys& keys, size_t index) { declare(keys, field[index]); });
    key.clear = [&field] { field.clear(); };
    return key;
  }

  // Keys that are accepted with any value and reported as having no effect.
  void Ignore(std::initializer_list<std::string_view> names);
  // A key that asks for `feature`, which we lack. It is an error unless it is empty, false or 0.
  void Refuse(std::string_view name, std::string_view feature);
  // Leaves undeclared keys to the application, unless they look like slips for declared ones.
  void AllowOthers() { allows_others_ = true; }
  // Says what undeclared keys are, such as "thread model", for the message that refuses one.
  void CallOthers(std::string_view noun) { noun_ = noun; }

  // Runs when the section has been read and checked, even if the file has no such section.
  void OnRead(Key::Hook hook) { on_read_.push_back(std::move(hook)); }
  // A field for a key that only steers others. It lives as long as these keys and those nested in them.
  template <typename T>
  T& Local(T initial = {}) {
    auto local = std::make_shared<T>(std::move(initial));
    locals_.push_back(local);
    return *local;
  }
  // Has the reader store the section's "file:line" in `field`.
  void KeepOrigin(std::string& field) { origin_ = &field; }

  const std::deque<Key>& all() const { return keys_; }
  // Null if it was not declared.
  const Key* Find(std::string_view name) const;
  bool allows_others() const { return allows_others_; }
  const std::string& noun() const { return noun_; }
  std::span<const Key::Hook> on_read() const { return on_read_; }
  std::string* origin() const { return origin_; }

 private:
  using Parse = std::function<Status(std::string_view)>;
  using Print = std::function<std::vector<std::string>()>;

  template <typename T, typename Parser>
  static Parse Setter(T& field, Parser parser) {
    return [&field, parser](std::string_view text) {
      auto value = parser(text);
      if (value.ok()) field = static_cast<T>(std::move(*value));
      return value.status();
    };
  }

  Key& AddKey(Key::Kind kind, std::string_view name, std::string_view help);
  Key& AddValue(std::string_view name, std::string_view help, std::string type, Parse parse, Print print);
  Key& AddWords(std::string_view name, std::string_view help, const std::vector<std::string>& words,
                std::function<void(size_t)> choose, Print print);
  Key& AddNested(Key::Kind kind, std::string_view name, std::function<size_t()> size, std::function<void()> append,
                 std::function<void(Keys&, size_t)> declare);

  std::deque<Key> keys_;
  std::vector<Key::Hook> on_read_;
  std::vector<std::shared_ptr<void>> locals_;
  std::string* origin_ = nullptr;
  std::string noun_ = "key";
  bool allows_others_ = false;
};

}  // namespace trpc
