// protoc-gen-trpc: the protoc plugin that writes X.trpc.pb.h and X.trpc.pb.cc for X.proto.

#include <google/protobuf/compiler/code_generator.h>
#include <google/protobuf/compiler/plugin.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/stubs/common.h>

#include <cstdint>
#include <memory>
#include <string>

#include "trpc/generator/stubs.h"

namespace trpc::generator {
namespace {

namespace pb = google::protobuf;

class Generator final : public pb::compiler::CodeGenerator {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 6033000
  // Editions differ only in how messages behave, which is no concern of a stub.
  uint64_t GetSupportedFeatures() const override { return FEATURE_PROTO3_OPTIONAL | FEATURE_SUPPORTS_EDITIONS; }
  pb::Edition GetMinimumEdition() const override { return pb::compiler::ProtocMinimumEdition(); }
  pb::Edition GetMaximumEdition() const override { return pb::compiler::ProtocMaximumEdition(); }
#else
  uint64_t GetSupportedFeatures() const override { return FEATURE_PROTO3_OPTIONAL; }
#endif

  bool Generate(const pb::FileDescriptor* file, const std::string& parameter, pb::compiler::GeneratorContext* context,
                std::string* error) const override {
    if (!parameter.empty()) {
      *error = "unknown option \"" + parameter + "\": protoc-gen-trpc takes none";
      return false;
    }
    // A file that is not lite cannot import one that is, so this covers every request and reply.
    if (file->service_count() > 0 && file->options().optimize_for() == pb::FileOptions::LITE_RUNTIME) {
      *error =
          "services need the full protobuf runtime, for JSON bodies; remove \"option optimize_for = LITE_RUNTIME\"";
      return false;
    }
    const std::string stem = pb::compiler::StripProto(file->name());
    Write(*context, stem + ".trpc.pb.h", StubHeader(*file));
    Write(*context, stem + ".trpc.pb.cc", StubSource(*file));
    return true;
  }

 private:
  static void Write(pb::compiler::GeneratorContext& context, const std::string& name, const std::string& text) {
    const std::unique_ptr<pb::io::ZeroCopyOutputStream> stream(context.Open(name));
    pb::io::CodedOutputStream(stream.get()).WriteString(text);
  }
};

}  // namespace
}  // namespace trpc::generator

int main(int argc, char** argv) {
  const trpc::generator::Generator generator;
  return google::protobuf::compiler::PluginMain(argc, argv, &generator);
}
