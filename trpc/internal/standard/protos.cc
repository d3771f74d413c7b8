#include "trpc/internal/standard/protos.h"

#include <fmt/core.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <utility>

#include "trpc/runtime/check.h"

namespace trpc::internal {
namespace {

namespace pb = google::protobuf;

constexpr std::string_view kHealthProto = R"(
message HealthCheckRequest { string service = 1; }
message HealthCheckResponse {
  enum ServingStatus { UNKNOWN = 0; SERVING = 1; NOT_SERVING = 2; SERVICE_UNKNOWN = 3; }
  ServingStatus status = 1;
}
service Health {
  rpc Check(HealthCheckRequest) returns (HealthCheckResponse);
  rpc Watch(HealthCheckRequest) returns (stream HealthCheckResponse);
})";

constexpr std::string_view kReflectionProto = R"(
message ServerReflectionRequest {
  string host = 1;
  oneof message_request {
    string file_by_filename = 3;
    string file_containing_symbol = 4;
    ExtensionRequest file_containing_extension = 5;
    string all_extension_numbers_of_type = 6;
    string list_services = 7;
  }
}
message ExtensionRequest { string containing_type = 1; int32 extension_number = 2; }
message ServerReflectionResponse {
  string valid_host = 1;
  ServerReflectionRequest original_request = 2;
  oneof message_response {
    FileDescriptorResponse file_descriptor_response = 4;
    ExtensionNumberResponse all_extension_numbers_response = 5;
    ListServiceResponse list_services_response = 6;
    ErrorResponse error_response = 7;
  }
}
message FileDescriptorResponse { repeated bytes file_descriptor_proto = 1; }
message ExtensionNumberResponse { string base_type_name = 1; repeated int32 extension_number = 2; }
message ListServiceResponse { repeated ServiceResponse service = 1; }
message ServiceResponse { string name = 1; }
message ErrorResponse { int32 error_code = 1; string error_message = 2; }
service ServerReflection {
  rpc ServerReflectionInfo(stream ServerReflectionRequest) returns (stream ServerReflectionResponse);
})";

struct Protos {
  Protos() {
    Add("health", "v1", kHealthProto);
    Add("reflection", "v1", kReflectionProto);
    Add("reflection", "v1alpha", kReflectionProto);
  }

  void Add(std::string_view name, std::string_view version, std::string_view body) {
    const std::string source = fmt::format(R"(syntax = "proto3"; package grpc.{}.{}; {})", name, version, body);
    pb::io::ArrayInputStream input(source.data(), static_cast<int>(source.size()));
    pb::io::Tokenizer tokens(&input, nullptr);
    pb::FileDescriptorProto file;
    const bool parsed = pb::compiler::Parser().Parse(&tokens, &file);
    file.set_name(fmt::format("grpc/{0}/{1}/{0}.proto", name, version));
    file.clear_source_code_info();
    TRPC_CHECK(parsed && pool.BuildFile(file) != nullptr, "a built-in .proto is not valid");
  }

  pb::DescriptorPool pool;
  pb::DynamicMessageFactory factory{&pool};
};

// Never destroyed, like generated code's, since the process's pools keep messages made from it.
Protos& TheProtos() {
  static auto* const kProtos = new Protos;
  return *kProtos;
}

}  // namespace

const pb::DescriptorPool& StandardPool() { return TheProtos().pool; }

const pb::Message& StandardPrototype(const std::string& full_name) {
  return *TheProtos().factory.GetPrototype(StandardPool().FindMessageTypeByName(full_name));
}

const pb::FieldDescriptor* FieldOf(const pb::Message& message, const std::string& name) {
  return message.GetDescriptor()->FindFieldByName(name);
}

std::string GetString(const pb::Message& message, const std::string& name) {
  return message.GetReflection()->GetString(message, FieldOf(message, name));
}

void SetString(pb::Message& message, const std::string& name, std::string value) {
  message.GetReflection()->SetString(&message, FieldOf(message, name), std::move(value));
}

const pb::Message& GetChild(const pb::Message& message, const std::string& name) {
  return message.GetReflection()->GetMessage(message, FieldOf(message, name));
}

pb::Message& MutableChild(pb::Message& message, const std::string& name) {
  return *message.GetReflection()->MutableMessage(&message, FieldOf(message, name));
}

}  // namespace trpc::internal
