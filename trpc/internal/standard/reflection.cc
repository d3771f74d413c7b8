#include "trpc/internal/standard/reflection.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <utility>

#include "trpc/internal/standard/protos.h"
#include "trpc/stream.h"

namespace trpc::internal {
namespace {

namespace pb = google::protobuf;

// The program's own definition of a standard service comes before ours.
template <typename Find>
auto FindInPools(Find find) {
  const auto found = find(*pb::DescriptorPool::generated_pool());
  return found != nullptr ? found : find(StandardPool());
}

const pb::Descriptor* FindType(const std::string& name) {
  return FindInPools([&](const pb::DescriptorPool& pool) { return pool.FindMessageTypeByName(name); });
}

const pb::FileDescriptor* FindSymbol(const std::string& name) {
  return FindInPools([&](const pb::DescriptorPool& pool) {
    // A pool loads a file for its top-level symbols only, and then finds their members.
    if (const pb::FileDescriptor* file = pool.FindFileContainingSymbol(name)) return file;
    const bool has_parent = pool.FindFileContainingSymbol(name.substr(0, name.rfind('.'))) != nullptr;
    return has_parent ? pool.FindFileContainingSymbol(name) : nullptr;
  });
}

Status NotFound(std::string_view what) { return {StatusCode::kNotFound, fmt::format("no such {}", what)}; }

// The file, and then all that it imports.
Status AnswerWithFile(const pb::FileDescriptor* file, std::string_view what, pb::Message& response) {
  if (file == nullptr) return NotFound(what);
  pb::Message& answer = MutableChild(response, "file_descriptor_response");
  std::vector<const pb::FileDescriptor*> files = {file};
  for (size_t next = 0; next < files.size(); ++next) {
    pb::FileDescriptorProto proto;
    files[next]->CopyTo(&proto);
    files[next]->CopyJsonNameTo(&proto);
    answer.GetReflection()->AddString(&answer, FieldOf(answer, "file_descriptor_proto"), proto.SerializeAsString());
    for (int index = 0; index < files[next]->dependency_count(); ++index) {
      const pb::FileDescriptor* imported = files[next]->dependency(index);
      if (std::ranges::find(files, imported) == files.end()) files.push_back(imported);
    }
  }
  return {};
}

Status AnswerWithExtension(const pb::Message& wanted, pb::Message& response) {
  const pb::Descriptor* type = FindType(GetString(wanted, "containing_type"));
  if (type == nullptr) return NotFound("type");
  const int32_t number = wanted.GetReflection()->GetInt32(wanted, FieldOf(wanted, "extension_number"));
  const pb::FieldDescriptor* extension = type->file()->pool()->FindExtensionByNumber(type, number);
  return AnswerWithFile(extension != nullptr ? extension->file() : nullptr, "extension", response);
}

Status AnswerWithExtensionNumbers(const std::string& type_name, pb::Message& response) {
  const pb::Descriptor* type = FindType(type_name);
  if (type == nullptr) return NotFound("type");
  std::vector<const pb::FieldDescriptor*> extensions;
  type->file()->pool()->FindAllExtensions(type, &extensions);
  pb::Message& answer = MutableChild(response, "all_extension_numbers_response");
  SetString(answer, "base_type_name", type_name);
  for (const pb::FieldDescriptor* extension : extensions) {
    answer.GetReflection()->AddInt32(&answer, FieldOf(answer, "extension_number"), extension->number());
  }
  return {};
}

class ReflectionService final : public Service {
 public:
  ReflectionService(std::string_view name, std::vector<std::string> served)
      : Service(std::string(name), {}), served_(std::move(served)) {
    AddServiceMethod(Method::OfRawStream(
        fmt::format("/{}/{}", name, kReflectionMethod), CallShape::kBidiStream,
        [this](ServerContext& context, ServerStream<Buffer, Buffer>& /*bytes*/) { return Converse(context); }));
  }

 private:
  Status Converse(ServerContext& context) const {
    const ServerStream<pb::Message, pb::Message> stream(context);
    const std::unique_ptr<pb::Message> request = NewStandardMessage(service_name() + "Request");
    while (stream.Read(*request)) {
      const std::unique_ptr<pb::Message> response = NewStandardMessage(service_name() + "Response");
      SetString(*response, "valid_host", GetString(*request, "host"));
      MutableChild(*response, "original_request").CopyFrom(*request);
      if (const Status status = Answer(*request, *response); !status.ok()) {
        pb::Message& error = MutableChild(*response, "error_response");
        error.GetReflection()->SetInt32(&error, FieldOf(error, "error_code"), static_cast<int32_t>(status.code()));
        SetString(error, "error_message", std::string(status.message()));
      }
      if (!stream.Write(*response)) break;
    }
    return stream.status();
  }

  Status Answer(const pb::Message& request, pb::Message& response) const {
    const pb::FieldDescriptor* field =
        request.GetReflection()->GetOneofFieldDescriptor(request, request.GetDescriptor()->oneof_decl(0));
    if (field == nullptr) return {StatusCode::kInvalidArgument, "the request asks for nothing"};
    const std::string question(field->name());
    if (question == "list_services") return AnswerWithServices(response);
    const bool of_extension = question == "file_containing_extension";
    const std::string name =
        of_extension ? GetString(GetChild(request, question), "containing_type") : GetString(request, question);
    // A pool looks up each dotted prefix of a name, which takes time that grows with the square of its length.
    constexpr size_t kLongestName = 1024;
    if (name.size() > kLongestName) return {StatusCode::kInvalidArgument, "the name is over 1024 bytes long"};
    if (of_extension) return AnswerWithExtension(GetChild(request, question), response);
    if (question == "file_containing_symbol") return AnswerWithFile(FindSymbol(name), "symbol", response);
    if (question == "all_extension_numbers_of_type") return AnswerWithExtensionNumbers(name, response);
    return AnswerWithFile(FindInPools([&](const pb::DescriptorPool& pool) { return pool.FindFileByName(name); }),
                          "file", response);
  }

  Status AnswerWithServices(pb::Message& response) const {
    pb::Message& answer = MutableChild(response, "list_services_response");
    for (const std::string& name : served_) {
      if (FindInPools([&](const pb::DescriptorPool& pool) { return pool.FindServiceByName(name); }) == nullptr)
        continue;
      SetString(*answer.GetReflection()->AddMessage(&answer, FieldOf(answer, "service")), "name", name);
    }
    return {};
  }

  const std::vector<std::string> served_;
};

}  // namespace

std::shared_ptr<Service> NewReflectionService(std::string_view name, std::vector<std::string> served) {
  return std::make_shared<ReflectionService>(name, std::move(served));
}

}  // namespace trpc::internal
