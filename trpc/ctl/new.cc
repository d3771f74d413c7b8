#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>

#include "trpc/ctl/commands.h"
#include "trpc/ctl/flags.h"
#include "trpc/ctl/proto_files.h"
#include "trpc/generator/project.h"

namespace trpc::ctl {
namespace {

constexpr std::array kNewFlags = {
    Flag{"proto", "FILE", "", "implement this file's services, and not a sample"},
    Flag{"import-path", "FOLDER", "", "where its imports are, before the current folder and its own; may be repeated"},
};

// Names go into CMake and C++ unquoted.
Status CheckPlain(std::string_view name) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-./").find(c) != std::string_view::npos;
  };
  if (!name.empty() && std::ranges::all_of(name, plain)) return {};
  return Invalid(fmt::format("{} may have only letters, digits, '_', '-' and '.'", Quote(name)));
}

// Throws std::system_error, as std::filesystem does.
void WriteNewFile(const std::filesystem::path& path, std::string_view text) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path);
  if (!(file << text).flush()) throw std::system_error(errno, std::generic_category(), "write " + path.string());
}

// By import name, where `file` and all that it imports lie, apart from what is built in.
void FindProtos(const google::protobuf::FileDescriptor& file, ProtoFiles& files,
                std::map<std::string, std::string>& found) {
  const std::string name = fmt::format("{}", file.name());
  const std::string path = files.DiskPath(name);
  if (path.empty() || name.starts_with("google/protobuf/") || !found.emplace(name, path).second) return;
  for (int i = 0; i < file.dependency_count(); ++i) FindProtos(*file.dependency(i), files, found);
}

Status FillProject(const std::filesystem::path& folder, const Flags& flags) {
  const bool is_sample = !flags.Has("proto");
  const std::filesystem::path protos = folder / "proto";
  const std::string path = is_sample ? (protos / "hello.proto").string() : flags.Text("proto");
  if (is_sample) WriteNewFile(path, generator::SampleProto());

  ProtoFiles files;
  const auto read = files.Read({path}, is_sample ? std::vector{protos.string()} : flags.All("import-path"));
  if (!read.ok()) return read.status();
  const google::protobuf::FileDescriptor& file = *read->front();
  if (generator::FirstMethod(file) == nullptr)
    return Invalid(fmt::format("{} has no service with a method", Quote(path)));

  std::map<std::string, std::string> needed;
  FindProtos(file, files, needed);
  std::vector<std::string> names;
  for (const auto& [name, source] : needed) {
    if (Status status = CheckPlain(name); !status.ok()) return status;
    std::filesystem::create_directories((protos / name).parent_path());
    if (!is_sample) std::filesystem::copy_file(source, protos / name);
    names.push_back(name);
  }
  for (const auto& [name, text] : generator::ProjectFiles({folder.filename(), file, is_sample, names})) {
    WriteNewFile(folder / name, text);
  }
  return {};
}

Result<ExitCode> NewProject(Flags& flags) {
  if (flags.operands().empty()) return Invalid("give the project a name");
  const std::filesystem::path folder = (std::filesystem::path(flags.operands().front()) / "").parent_path();
  Status status = CheckPlain(folder.filename().string());
  if (!status.ok()) return status;
  std::error_code error;
  if (!std::filesystem::create_directory(folder, error)) {
    return Invalid(
        fmt::format("cannot make {}: {}", Quote(folder.string()), error ? error.message() : "it is there already"));
  }
  try {
    status = FillProject(folder, flags);
  } catch (const std::system_error& failure) {
    status = Invalid(failure.what());
  }
  if (!status.ok()) {
    std::filesystem::remove_all(folder, error);
    return status;
  }
  fmt::print("Wrote {}. Its README.md says how to build, test and load it.\n", folder.string());
  return kSucceeded;
}

}  // namespace

int RunNew(std::span<char*> args) {
  return RunCommand(
      {.name = "new",
       .synopsis = "NAME [--proto=FILE]",
       .description = "Makes the folder NAME, with a service, a client, a test, a config and a CMake file.",
       .groups = {{"Flags", kNewFlags}},
       .most_operands = 1,
       .run = NewProject},
      args);
}

}  // namespace trpc::ctl
