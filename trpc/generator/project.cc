#include "trpc/generator/project.h"

#include <absl/strings/str_cat.h>
#include <google/protobuf/compiler/code_generator.h>

#include <string_view>

#include "trpc/generator/pattern.h"

namespace trpc::generator {
namespace {

constexpr std::string_view kSampleProto = R"(syntax = "proto3";

package hello;

service Greeter {
  rpc SayHello(HelloRequest) returns (HelloReply);
}

message HelloRequest {
  string name = 1;
}

message HelloReply {
  string text = 1;
}
)";

constexpr std::string_view kCMakeLists = R"(cmake_minimum_required(VERSION 3.25)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")
project($name$ CXX)

find_package(trpc REQUIRED)

add_library(handlers handlers.cc)
trpc_add_protos(handlers$protos$ IMPORT_DIRS proto)

add_executable(server server.cc)
target_link_libraries(server PRIVATE handlers)

add_executable(client client.cc)
target_link_libraries(client PRIVATE handlers)

find_package(GTest CONFIG)
if(GTest_FOUND)
  enable_testing()
  add_executable(handlers_test handlers_test.cc)
  target_link_libraries(handlers_test PRIVATE handlers GTest::gtest_main)
  add_test(NAME handlers_test COMMAND handlers_test)
endif()
)";

constexpr std::string_view kHandlersHeader = R"(#pragma once

#include "$stem$.trpc.pb.h"
$[
// Its handlers run on many threads at once.
class $Service$Handlers final : public $QualifiedService$::Service {
 public:${
  trpc::Status $Method$(
        trpc::ServerContext& context, $handler_parameters$) override;$}
};
$])";

constexpr std::string_view kHandlers = R"(#include "handlers.h"
$[${
trpc::Status $Service$Handlers::$Method$(
        trpc::ServerContext& context, $handler_parameters$) {
  $handler_body$
  return {};
}
$}$])";

constexpr std::string_view kServer = R"(#include <memory>

#include "handlers.h"
#include "trpc/main.h"

int main(int argc, char** argv) {
  return trpc::Main(argc, argv, [](trpc::App& app) {
    trpc::Status status;$[
    if (status.ok()) status = app.Serve(std::make_unique<$Service$Handlers>());$]
    return status;
  });
}
)";

constexpr std::string_view kClient = R"(// client [HOST:PORT]

#include <iostream>

#include "$stem$.trpc.pb.h"
#include "trpc/app.h"

namespace {

trpc::Status Call(const char* target) {
  const auto app = trpc::App::Create();
  if (!app.ok()) return app.status();
  const auto client = (*app)->Connect<$QualifiedService$>({.target = target});
  if (!client.ok()) return client.status();

$client_body$
}

}  // namespace

int main(int argc, char** argv) {
  const trpc::Status status = Call(argc > 1 ? argv[1] : "127.0.0.1:12345");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
)";

constexpr std::string_view kUnaryCall = R"(  $Request$ request;$fill_request$
  const auto reply = client->$Method$(request);
  if (reply.ok()) std::cout << reply->DebugString();
  return reply.status();)";

constexpr std::string_view kTest = R"(#include "handlers.h"

#include <gtest/gtest.h>

#include <memory>

#include "trpc/testing/test_server.h"
$[${
TEST($Service$Test, $Method$) {
  const trpc::TestServer server(std::make_shared<$Service$Handlers>());
  const auto client = server.Connect<$QualifiedService$>();
$test_body$
}
$}$])";

constexpr std::string_view kYaml = R"(# `trpcctl check server.yaml` shows every key, with its default.
global:
  threadmodel:
    fiber:
      - instance_name: main
server:
  service:$[
    - name: $full_name$
      ip: 127.0.0.1
      port: 12345$]
)";

constexpr std::string_view kReadme = R"(# $name$

```sh
cmake -B build && cmake --build build --parallel
ctest --test-dir build
build/server --config=server.yaml &
build/client
trpcctl bench --target=127.0.0.1:12345 --method=$path$
```

The services are declared in `proto/` and implemented in `handlers.cc`.
)";

// What stands between $[ and $] is repeated for each service. Outside, the variables are those of `first`.
std::string ExpandFile(std::string_view pattern, const google::protobuf::MethodDescriptor& first) {
  const google::protobuf::FileDescriptor& file = *first.file();
  std::string text;
  while (!pattern.empty()) {
    text += Fill(TakeUntil(pattern, "$["), VariablesOf(first));
    const std::string_view repeated = TakeUntil(pattern, "$]");
    for (int i = 0; i < file.service_count(); ++i) text += Expand(repeated, *file.service(i));
  }
  return text;
}

}  // namespace

std::string_view SampleProto() { return kSampleProto; }

const google::protobuf::MethodDescriptor* FirstMethod(const google::protobuf::FileDescriptor& file) {
  for (int i = 0; i < file.service_count(); ++i) {
    if (file.service(i)->method_count() > 0) return file.service(i)->method(0);
  }
  return nullptr;
}

std::map<std::string, std::string> ProjectFiles(const Project& project) {
  const google::protobuf::MethodDescriptor& first = *FirstMethod(project.file);
  const bool is_unary = !first.client_streaming() && !first.server_streaming();
  const std::string_view client_body = is_unary ? kUnaryCall : "  return client->$Method$($empty_request$).$status$;";
  const std::string fill_request = project.is_sample ? "\n  request.set_name(\"world\");" : "";
  // These are patterns themselves.
  const Variables bodies = {
      {"$handler_body$",
       project.is_sample ? R"(reply.set_text("Hello, " + request.name());)" : "// The handler's work goes here."},
      {"$client_body$", Fill(client_body, {{"$fill_request$", fill_request}})},
      {"$test_body$", project.is_sample ? "  $Request$ request;" + fill_request +
                                              "\n  EXPECT_EQ(client.$Method$(request)->text(), \"Hello, world\");"
                                        : "  const trpc::Status status = client.$Method$($empty_request$).$status$;\n"
                                          "  EXPECT_TRUE(status.ok()) << status;"}};
  Variables names = {{"$name$", project.name}, {"$stem$", google::protobuf::compiler::StripProto(project.file.name())}};
  for (const std::string& proto : project.protos) absl::StrAppend(&names["$protos$"], " proto/", proto);

  std::map<std::string, std::string> files = {{".gitignore", "/build/\n"},
                                              {"CMakeLists.txt", std::string(kCMakeLists)},
                                              {"README.md", std::string(kReadme)},
                                              {"client.cc", std::string(kClient)},
                                              {"handlers.cc", std::string(kHandlers)},
                                              {"handlers.h", std::string(kHandlersHeader)},
                                              {"handlers_test.cc", std::string(kTest)},
                                              {"server.cc", std::string(kServer)},
                                              {"server.yaml", std::string(kYaml)}};
  for (auto& [path, text] : files) text = Fill(ExpandFile(Fill(text, bodies), first), names);
  return files;
}

}  // namespace trpc::generator
