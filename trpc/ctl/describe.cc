// `trpcctl list` and `trpcctl describe`.

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "trpc/ctl/commands.h"
#include "trpc/ctl/schema.h"
#include "trpc/ctl/text.h"

namespace trpc::ctl {
namespace {

namespace pb = google::protobuf;

const std::vector<FlagGroup> kGroups = {{"Server", kAddressFlags}, {"Schema", kSchemaFlags}, {"Wire", kWireFlags}};

Result<std::unique_ptr<Schema>> OpenSchema(Flags& flags) {
  const Target target = ReadTarget(flags);
  return flags.status().ok() ? Schema::Open(flags, target) : flags.status();
}

Result<ExitCode> List(Flags& flags) {
  const Result<std::unique_ptr<Schema>> schema = OpenSchema(flags);
  if (!schema.ok()) return schema.status();
  const Result<std::vector<std::string>> names =
      flags.operands().empty() ? (*schema)->ListServices() : flags.operands();
  if (!names.ok()) return names.status();
  std::vector<std::vector<std::string>> rows;
  for (const std::string& name : *names) {
    const Result<const pb::ServiceDescriptor*> service = (*schema)->FindService(name);
    if (!service.ok()) {
      if (!flags.operands().empty() || service.status().code() != StatusCode::kNotFound) return service.status();
      rows.push_back({"/" + name, "(not described)"});
    }
    for (int i = 0; service.ok() && i < (*service)->method_count(); ++i) {
      const pb::MethodDescriptor& method = *(*service)->method(i);
      rows.push_back(
          {fmt::format("/{}/{}", (*service)->full_name(), method.name()),
           fmt::format("{}{} -> {}{}", method.client_streaming() ? "stream " : "", method.input_type()->name(),
                       method.server_streaming() ? "stream " : "", method.output_type()->name())});
    }
  }
  fmt::print("{}", Columns("<<", rows));
  return kSucceeded;
}

// Reflection gives every field a json_name, which is worth showing only where it differs from the field's own.
std::string WithoutPlainJsonNames(const std::string& text) {
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) {
    const std::string head = line.substr(0, line.find(" = "));
    absl::StrReplaceAll({{fmt::format(R"( [json_name = "{}"])", head.substr(head.rfind(' ') + 1)), ""}}, &line);
  }
  return absl::StrJoin(lines, "\n");
}

// Prints definitions in the syntax of a .proto file, each once, and after each the types that it uses.
class Printer {
 public:
  void Print(const pb::ServiceDescriptor& service) {
    Show(service);
    for (int i = 0; i < service.method_count(); ++i) UseTypesOf(*service.method(i));
    ShowUsed();
  }
  void Print(const pb::MethodDescriptor& method) {
    Show(method);
    UseTypesOf(method);
    ShowUsed();
  }
  void Print(const pb::Descriptor& message) {
    seen_.insert(&message);
    used_.push_back(&message);
    ShowUsed();
  }
  void Print(const pb::EnumDescriptor& type) { Show(type); }

 private:
  template <typename Definition>
  void Show(const Definition& definition) {
    pb::DebugStringOptions options;
    options.include_comments = true;
    fmt::print("{}{}", std::exchange(separator_, "\n"),
               PrintableLines(fmt::format("// {}, in {}\n{}", definition.full_name(), definition.file()->name(),
                                          WithoutPlainJsonNames(definition.DebugStringWithOptions(options)))));
  }

  // The well-known types have JSON forms of their own, which their fields would only obscure.
  template <typename Type>
  bool IsNew(const Type* type) {
    return type != nullptr && type->file()->package() != "google.protobuf" && seen_.insert(type).second;
  }

  void Use(const pb::Descriptor* message) {
    if (IsNew(message)) used_.push_back(message);
  }
  void UseTypesOf(const pb::MethodDescriptor& method) {
    Use(method.input_type());
    Use(method.output_type());
  }

  // A nested type is shown as part of the one around it.
  template <typename Type>
  void ShowUnlessNested(const Type& type) {
    if (!seen_.contains(type.containing_type())) Show(type);
  }

  void ShowUsed() {
    // NOLINTNEXTLINE(modernize-loop-convert): it grows meanwhile.
    for (size_t next = 0; next < used_.size(); ++next) {
      const pb::Descriptor& message = *used_[next];
      ShowUnlessNested(message);
      for (int i = 0; i < message.field_count(); ++i) {
        Use(message.field(i)->message_type());
        if (const pb::EnumDescriptor* type = message.field(i)->enum_type(); IsNew(type)) ShowUnlessNested(*type);
      }
    }
  }

  std::set<const void*> seen_;
  std::vector<const pb::Descriptor*> used_;
  std::string_view separator_;
};

Result<ExitCode> Describe(Flags& flags) {
  if (flags.operands().empty()) flags.Complain(Invalid("name a service, method, message or enum"));
  const Result<std::unique_ptr<Schema>> schema = OpenSchema(flags);
  if (!schema.ok()) return schema.status();
  const std::string& written = flags.operands().front();
  const std::string name = written.substr(written.starts_with('.') ? 1 : 0);
  const auto print = [](const auto* definition) {
    Printer().Print(*definition);
    return kSucceeded;
  };
  const Result<const pb::DescriptorPool*> pool = (*schema)->Load(name);
  if (pool.ok()) {
    if (const pb::Descriptor* message = (*pool)->FindMessageTypeByName(name)) return print(message);
    if (const pb::EnumDescriptor* type = (*pool)->FindEnumTypeByName(name)) return print(type);
  } else if (pool.status().code() != StatusCode::kNotFound) {
    return pool.status();
  }
  const Result<const pb::ServiceDescriptor*> service = (*schema)->FindService(name);
  if (service.ok()) return print(*service);
  if (service.status().code() != StatusCode::kNotFound) return service.status();
  const Result<const pb::MethodDescriptor*> method = (*schema)->FindMethod(name);
  if (method.ok()) return print(*method);
  if (method.status().code() != StatusCode::kNotFound || name.find('/') != std::string::npos) return method.status();
  return Status(StatusCode::kNotFound, fmt::format("{}. Nor is it a method, or the full name of a message or enum",
                                                   service.status().message()));
}

}  // namespace

int RunList(std::span<char*> args) {
  return RunCommand({.name = "list",
                     .synopsis = "(--target=ADDRESS | --proto=FILE) [SERVICE]",
                     .description = "Prints the methods of every service, or of one.",
                     .groups = kGroups,
                     .most_operands = 1,
                     .run = List},
                    args);
}

int RunDescribe(std::span<char*> args) {
  return RunCommand({.name = "describe",
                     .synopsis = "(--target=ADDRESS | --proto=FILE) NAME",
                     .description = "Prints a service, method, message or enum, and the types that it uses.",
                     .groups = kGroups,
                     .most_operands = 1,
                     .run = Describe},
                    args);
}

}  // namespace trpc::ctl
