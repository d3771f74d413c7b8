#include "trpc/ctl/proto_files.h"

#include <fmt/core.h>

#include <filesystem>

#include "trpc/ctl/flags.h"

namespace trpc::ctl {

namespace pb = google::protobuf;

void ProtoFiles::FirstError::Keep(const std::string& file, int line, const std::string& message) {
  if (!text.empty()) return;
  // It has no line when it is about an import that cannot be read.
  text = line < 0 ? fmt::format("{}: {} Name the folder that it is imported from with --import-path.", file, message)
                  : fmt::format("{}:{}: {}", file, line + 1, message);
}

Result<std::vector<const pb::FileDescriptor*>> ProtoFiles::Read(const std::vector<std::string>& paths,
                                                                std::vector<std::string> roots) {
  std::error_code error;
  const auto full = [&error](const std::string& path) {
    return std::filesystem::absolute(path, error).lexically_normal();
  };
  roots.emplace_back(".");
  for (const std::string& path : paths) {
    if (!std::filesystem::is_regular_file(path, error)) return Invalid(fmt::format("there is no file {}", Quote(path)));
    roots.push_back(full(path).parent_path());
  }
  for (const std::string& root : roots) tree_.MapPath("", full(root).string());
  std::vector<const pb::FileDescriptor*> files;
  for (const std::string& path : paths) {
    std::string name;
    std::string shadow;
    if (tree_.DiskFileToVirtualFile(full(path).string(), &name, &shadow) == pb::compiler::DiskSourceTree::SHADOWED) {
      return Invalid(fmt::format("{} and {} would both be imported as {}", path, shadow, Quote(name)));
    }
    files.push_back(pool_.FindFileByName(name));
    if (files.back() == nullptr) return Invalid(error_.text.empty() ? "cannot read " + path : error_.text);
  }
  return files;
}

std::string ProtoFiles::DiskPath(const std::string& name) {
  std::string path;
  return tree_.VirtualFileToDiskFile(name, &path) ? path : "";
}

}  // namespace trpc::ctl
