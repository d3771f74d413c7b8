#include "trpc/ctl/schema.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "trpc/ctl/client.h"
#include "trpc/ctl/proto_files.h"
#include "trpc/reflection_client.h"

namespace trpc::ctl {
namespace {

namespace pb = google::protobuf;

class FileSchema final : public Schema {
 public:
  Status Read(const Flags& flags) {
    const Result<std::vector<const pb::FileDescriptor*>> read =
        files_.Read(flags.All("proto"), flags.All("import-path"));
    if (!read.ok()) return read.status();
    for (const pb::FileDescriptor* file : *read) {
      for (int i = 0; i < file->service_count(); ++i) services_.emplace(file->service(i)->full_name());
    }
    return {};
  }

  Result<std::vector<std::string>> ListServices() override { return std::vector(services_.begin(), services_.end()); }

  Result<const pb::DescriptorPool*> Load(const std::string& symbol) override {
    if (files_.pool().FindFileContainingSymbol(symbol) != nullptr) return &files_.pool();
    return Status(StatusCode::kNotFound, fmt::format("no --proto file defines {}", Quote(symbol)));
  }

 private:
  ProtoFiles files_;
  std::set<std::string> services_;
};

class ReflectedSchema final : public Schema {
 public:
  ReflectedSchema(Client client, const Target& target)
      : client_(std::move(client)),
        reflection_(client_.stub, {.timeout = target.timeout, .metadata = target.metadata}) {}

  Result<std::vector<std::string>> ListServices() override {
    if (services_) return *services_;
    Result<std::vector<std::string>> names = reflection_.ListServices();
    if (!names.ok()) return Unanswered(names.status());
    std::ranges::sort(*names);
    services_ = *names;
    return names;
  }

  Result<const pb::DescriptorPool*> Load(const std::string& symbol) override {
    const Status status = reflection_.FindFileContaining(symbol).status();
    if (status.ok()) return &reflection_.pool();
    if (status.code() != StatusCode::kNotFound) return Unanswered(status);
    return Status(StatusCode::kNotFound, fmt::format("the server has no definition of {}", Quote(symbol)));
  }

 private:
  static Status Unanswered(const Status& cause) {
    return {
        StatusCode::kUnavailable,
        cause.code() == StatusCode::kUnimplemented
            ? fmt::format("the server has no reflection, so name its .proto files with --proto ({})", cause.message())
            : cause.ToString()};
  }

  Client client_;
  ReflectionClient reflection_;
  std::optional<std::vector<std::string>> services_;
};

bool EndsWithName(std::string_view full_name, std::string_view name) {
  return full_name == name || full_name.ends_with(fmt::format(".{}", name));
}

// The one of `known` that `name` is or ends.
Result<std::string> Pick(std::string_view kind, std::string_view name, const std::vector<std::string>& known) {
  if (std::ranges::count(known, name) != 0) return std::string(name);
  std::vector<std::string> matches;
  std::vector<std::string> ends;
  for (const std::string& full_name : known) {
    if (EndsWithName(full_name, name)) matches.push_back(full_name);
    // With as many parts as were written, so that a slip in a short name is still near its mark.
    size_t start = full_name.size();
    for (auto dots = std::ranges::count(name, '.'); dots >= 0 && start != std::string::npos && start != 0; --dots) {
      start = full_name.rfind('.', start - 1);
    }
    ends.push_back(full_name.substr(start + 1));
  }
  if (matches.size() == 1) return matches.front();
  if (!matches.empty()) return Invalid(fmt::format("{} could be any of {}", Quote(name), internal::Join(matches)));
  return Status(StatusCode::kNotFound,
                fmt::format("no {} is named {}; {}", kind, Quote(name), internal::Suggest(name, ends)));
}

}  // namespace

Result<std::unique_ptr<Schema>> Schema::Open(const Flags& flags, const Target& target) {
  if (flags.Has("proto")) {
    auto schema = std::make_unique<FileSchema>();
    if (Status status = schema->Read(flags); !status.ok()) return status;
    return schema;
  }
  if (target.address.empty()) return Invalid("give --target to ask a server, or --proto to read files");
  if (target.protocol->exchanges_messages()) {
    return Invalid(fmt::format("{} has only numbered messages, and no services to describe", target.protocol_name));
  }
  Result<Client> client = Client::Open(target);
  if (!client.ok()) return std::move(client).status();
  return std::make_unique<ReflectedSchema>(*std::move(client), target);
}

Result<const pb::ServiceDescriptor*> Schema::LoadService(const std::string& full_name) {
  const Result<const pb::DescriptorPool*> pool = Load(full_name);
  if (!pool.ok()) return pool.status();
  if (const pb::ServiceDescriptor* service = (*pool)->FindServiceByName(full_name)) return service;
  return Status(StatusCode::kNotFound, fmt::format("{} is not a service", Quote(full_name)));
}

Result<const pb::ServiceDescriptor*> Schema::FindService(std::string_view name) {
  const Result<std::vector<std::string>> services = ListServices();
  if (!services.ok()) return services.status();
  const Result<std::string> full_name = Pick("service", name, *services);
  return full_name.ok() ? LoadService(*full_name) : full_name.status();
}

Result<const pb::MethodDescriptor*> Schema::FindMethod(std::string_view name) {
  std::string dotted(name.substr(name.starts_with('/') ? 1 : 0));
  std::ranges::replace(dotted, '/', '.');
  Result<std::vector<std::string>> services = ListServices();
  if (!services.ok()) return services.status();
  if (const size_t dot = dotted.rfind('.'); dot != std::string::npos) {
    const Result<std::string> service = Pick("service", dotted.substr(0, dot), *services);
    if (!service.ok()) return service.status();
    *services = {*service};
  }
  std::vector<const pb::MethodDescriptor*> methods;
  std::vector<std::string> names;
  for (const std::string& full_name : *services) {
    const Result<const pb::ServiceDescriptor*> service = LoadService(full_name);
    if (!service.ok() && (services->size() == 1 || service.status().code() != StatusCode::kNotFound))
      return service.status();
    for (int i = 0; service.ok() && i < (*service)->method_count(); ++i) {
      names.emplace_back(methods.emplace_back((*service)->method(i))->full_name());
    }
  }
  const Result<std::string> picked = Pick("method", dotted, names);
  if (!picked.ok()) return picked.status();
  return methods[std::ranges::find(names, *picked) - names.begin()];
}

}  // namespace trpc::ctl
