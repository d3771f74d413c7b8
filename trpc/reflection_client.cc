#include "trpc/reflection_client.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "trpc/config/internal/messages.h"
#include "trpc/internal/standard/protos.h"
#include "trpc/stream.h"

namespace trpc {
namespace {

namespace pb = google::protobuf;
using internal::FieldOf;
using internal::GetChild;
using internal::GetString;

// A server could otherwise lead us on for ever.
constexpr size_t kMostFiles = 10'000;
constexpr int kDeepestImport = 100;

Status BadAnswer(std::string_view fault) {
  return {StatusCode::kInternal, fmt::format("the server's reflection {}", fault)};
}

// Without a collector, protobuf would write the server's text to standard error as it is.
struct FirstDescriptorError final : pb::DescriptorPool::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(absl::string_view /*file*/, absl::string_view /*element*/, const pb::Message* /*descriptor*/,
                   ErrorLocation /*location*/, absl::string_view message) override {
#else
  void AddError(const std::string& /*file*/, const std::string& /*element*/, const pb::Message* /*descriptor*/,
                ErrorLocation /*location*/, const std::string& message) override {
#endif
    if (text.empty()) text = std::string(message);
  }

  std::string text;
};

}  // namespace

class ReflectionClient::State {
 public:
  State(Stub stub, const CallOptions& options) : stub_(std::move(stub)), options_(options) {
    if (!options_.timeout) options_.timeout = std::chrono::seconds(10);
  }

  const pb::DescriptorPool& pool() const { return pool_; }

  // The response to a request whose field `question` is `value`.
  Result<std::unique_ptr<pb::Message>> Ask(const std::string& question, std::string_view value) {
    for (;; ++version_) {
      const std::string service(internal::kReflectionServices[version_]);
      const std::unique_ptr<pb::Message> request = internal::NewStandardMessage(service + "Request");
      std::unique_ptr<pb::Message> response = internal::NewStandardMessage(service + "Response");
      internal::SetString(*request, question, std::string(value));
      // One question to a stream, which HTTP/1.1 can carry too.
      const auto stream = stub_.Open<pb::Message, pb::Message>(
          fmt::format("/{}/{}", service, internal::kReflectionMethod), CallShape::kServerStream, options_);
      stream.Write(*request);
      stream.CloseWrites();
      const bool answered = stream.Read(*response);
      Status status = stream.Finish();
      if (status.code() == StatusCode::kUnimplemented && version_ + 1 < internal::kReflectionServices.size()) continue;
      if (!answered) return status.ok() ? BadAnswer("gave no answer") : std::move(status);
      if (!response->GetReflection()->HasField(*response, FieldOf(*response, "error_response"))) return response;
      const pb::Message& error = GetChild(*response, "error_response");
      const bool missing = error.GetReflection()->GetInt32(error, FieldOf(error, "error_code")) ==
                           static_cast<int32_t>(StatusCode::kNotFound);
      return Status(missing ? StatusCode::kNotFound : StatusCode::kUnknown,
                    fmt::format("{}: {}", value, GetString(error, "error_message")));
    }
  }

  // Keeps the files that answer the question, and gives the first one's name.
  Result<std::string> Fetch(const std::string& question, std::string_view value) {
    const Result<std::unique_ptr<pb::Message>> response = Ask(question, value);
    if (!response.ok()) return response.status();
    const pb::Message& answer = GetChild(**response, "file_descriptor_response");
    const pb::FieldDescriptor* field = FieldOf(answer, "file_descriptor_proto");
    std::string first;
    for (int index = 0; index < answer.GetReflection()->FieldSize(answer, field); ++index) {
      pb::FileDescriptorProto file;
      if (!file.ParseFromString(answer.GetReflection()->GetRepeatedString(answer, field, index))) {
        return BadAnswer("gave a malformed file");
      }
      if (files_.size() >= kMostFiles) return BadAnswer("gave over 10,000 files");
      if (index == 0) first = file.name();
      files_.try_emplace(file.name(), file);
    }
    if (first.empty()) return BadAnswer("gave no file");
    return first;
  }

  Result<const pb::FileDescriptor*> Build(const std::string& name, int depth = 0) {
    if (const pb::FileDescriptor* built = pool_.FindFileByName(name)) return built;
    if (depth > kDeepestImport) return BadAnswer("gave imports that form a cycle or are over 100 deep");
    if (!files_.contains(name)) {
      if (const Result<std::string> fetched = Fetch("file_by_filename", name); !fetched.ok()) return fetched.status();
    }
    const auto file = files_.find(name);
    if (file == files_.end()) return BadAnswer(fmt::format("did not give {}", name));
    for (const std::string& imported : file->second.dependency()) {
      if (auto built = Build(imported, depth + 1); !built.ok()) return built;
    }
    FirstDescriptorError error;
    if (const pb::FileDescriptor* built = pool_.BuildFileCollectingErrors(file->second, &error)) return built;
    return BadAnswer(fmt::format("gave {}, which is not valid: {}", name, internal::Quote(error.text)));
  }

 private:
  const Stub stub_;
  CallOptions options_;
  size_t version_ = 0;  // In kReflectionServices.
  std::map<std::string, pb::FileDescriptorProto> files_;
  pb::DescriptorPool pool_;
};

ReflectionClient::ReflectionClient(Stub stub, const CallOptions& options)
    : state_(std::make_unique<State>(std::move(stub), options)) {}

ReflectionClient::~ReflectionClient() = default;

Result<std::vector<std::string>> ReflectionClient::ListServices() {
  const Result<std::unique_ptr<pb::Message>> response = state_->Ask("list_services", "*");
  if (!response.ok()) return response.status();
  const pb::Message& answer = GetChild(**response, "list_services_response");
  const pb::FieldDescriptor* field = FieldOf(answer, "service");
  std::vector<std::string> names(answer.GetReflection()->FieldSize(answer, field));
  for (int index = 0; std::string & name : names) {
    name = GetString(answer.GetReflection()->GetRepeatedMessage(answer, field, index++), "name");
  }
  std::ranges::sort(names);
  return names;
}

Result<const pb::FileDescriptor*> ReflectionClient::FindFileContaining(std::string_view symbol) {
  if (const pb::FileDescriptor* known = pool().FindFileContainingSymbol(std::string(symbol))) return known;
  const Result<std::string> name = state_->Fetch("file_containing_symbol", symbol);
  if (!name.ok()) return name.status();
  return state_->Build(*name);
}

Result<const pb::ServiceDescriptor*> ReflectionClient::FindService(std::string_view name) {
  if (const auto file = FindFileContaining(name); !file.ok()) return file.status();
  if (const pb::ServiceDescriptor* service = pool().FindServiceByName(std::string(name))) return service;
  return Status(StatusCode::kNotFound, fmt::format("{} is not a service", name));
}

const pb::DescriptorPool& ReflectionClient::pool() const { return state_->pool(); }

}  // namespace trpc
