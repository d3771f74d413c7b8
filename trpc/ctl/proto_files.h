#pragma once

#include <google/protobuf/compiler/importer.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor_database.h>

#include <string>
#include <vector>

#include "trpc/runtime/result.h"

namespace trpc::ctl {

// Parses .proto files and all that they import. Descriptors last as long as this object.
class ProtoFiles {
 public:
  ProtoFiles() { files_.RecordErrorsTo(&error_); }

  // As in trpc_add_protos, a file is known by its path inside the first of these that holds it: `roots`, the current
  // folder, its own folder. Call it once.
  Result<std::vector<const google::protobuf::FileDescriptor*>> Read(const std::vector<std::string>& paths,
                                                                    std::vector<std::string> roots);
  // Where the file that is imported by this name lies. Empty for a well-known one, which is built in.
  std::string DiskPath(const std::string& name);

  const google::protobuf::DescriptorPool& pool() const { return pool_; }

 private:
  struct FirstError final : google::protobuf::compiler::MultiFileErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
    void RecordError(absl::string_view file, int line, int /*column*/, absl::string_view message) override {
#else
    void AddError(const std::string& file, int line, int /*column*/, const std::string& message) override {
#endif
      Keep(std::string(file), line, std::string(message));
    }
    void Keep(const std::string& file, int line, const std::string& message);

    std::string text;
  };

  FirstError error_;
  google::protobuf::compiler::DiskSourceTree tree_;
  google::protobuf::DescriptorPoolDatabase built_in_{*google::protobuf::DescriptorPool::generated_pool()};
  google::protobuf::compiler::SourceTreeDescriptorDatabase files_{&tree_, &built_in_};
  google::protobuf::DescriptorPool pool_{&files_, files_.GetValidationErrorCollector()};
};

}  // namespace trpc::ctl
