// `trpcctl list`, `describe` and `call`.

#include <sys/stat.h>

#include <fstream>

#include "test/trpc/ctl/fixture.h"
#include "trpc/ctl/json_input.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/tlv_service.h"

namespace trpc {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The values with their lines, and then any error.
std::vector<std::string> Cut(const std::string& text) {
  const Folder folder;
  std::vector<std::string> found;
  const std::string path = folder.Write("f", text);
  for (Result<ctl::JsonInput> input = ctl::JsonInput::Open(path);;) {
    const Result<std::optional<ctl::JsonText>> value = input->Next();
    if (!value.ok()) found.emplace_back(value.status().message().substr(path.size()));
    if (!value.ok() || !*value) return found;
    found.push_back((*value)->origin.substr(path.size() + 1) + " " + (*value)->text);
  }
}

TEST(JsonInput, CutsLinesDocumentsAndArraysAlike) {
  EXPECT_THAT(Cut("\xef\xbb\xbf{\"a\":\"}\\\"\"}\r\n\r\n{\r\n\"b\":[{}]}\r\n7 \"s\""),
              ElementsAre(R"(1 {"a":"}\""})", "3 {\r\n\"b\":[{}]}", "5 7", "5 \"s\""));
  EXPECT_THAT(Cut("[{},\n [1], true]"), ElementsAre("1 {}", "2 [1]", "2 true"));
  EXPECT_THAT(Cut("{}\n{\"a\": \"b}\n{}"), ElementsAre("1 {}", ":2: the JSON lacks a closing quote or bracket"));
  EXPECT_THAT(Cut("[{}"), ElementsAre("1 {}", HasSubstr("lacks a closing")));
  EXPECT_THAT(Cut("\"\\"), ElementsAre(HasSubstr("lacks a closing")));
  EXPECT_THAT(Cut(std::string("\xff\xfe{\0}\0", 6)), ElementsAre(HasSubstr("UTF-16")));
  std::string many;
  for (int i = 0; i < 20'000; ++i) many += "{\"n\": " + std::to_string(i) + "}\n";
  EXPECT_EQ(Cut(many).back(), "20000 {\"n\": 19999}");
}

class CallOverWire : public ::testing::TestWithParam<Wire> {
 protected:
  Printed Run(const std::string& command) const { return Trpcctl(command + server_.flags()); }
  const Served server_{GetParam()};
};

TEST_P(CallOverWire, ListsDescribesAndCallsByReflection) {
  EXPECT_THAT(Run("list").output,
              ContainsRegex("/trpc.test.helloworld.Streamer/Upload +stream HelloRequest -> HelloReply\n"));
  EXPECT_THAT(Run("describe Greeter/SayHello").output, HasSubstr("message HelloRequest {\n  string msg = 1;"));
  for (const std::string type : {"protobuf", "json"}) {
    const Printed reply = Run(R"(call SayHello --data='{"msg":"é"}' --metadata=user=ann --content-type=)" + type);
    EXPECT_EQ(reply.output, "{\"msg\":\"é\"}\n");
    EXPECT_EQ(reply.exit_code, 0);
  }
  EXPECT_EQ(server_.seen().user, "ann");
  const Printed failure = Run(R"(call SayHello --data='{"msg":"fail:7"}')");
  EXPECT_EQ(failure.exit_code, 1);
  EXPECT_THAT(failure.output, HasSubstr("requested failure"));
}

TEST_P(CallOverWire, StreamsInEachDirection) {
  EXPECT_EQ(Trpcctl("call Download --data='{\"msg\":\"a\"}'" + server_.flags() + "| head -2").output,
            "{\"msg\":\"a\"}\n{\"msg\":\"a\"}\n");
  const Printed upload = Run("call Upload --data='[{}, {}, {}]'");
  if (GetParam().protocol == "http") {
    EXPECT_EQ(upload.exit_code, 1);
    EXPECT_THAT(upload.output, HasSubstr("cannot carry a stream of requests"));
    return;
  }
  EXPECT_EQ(upload.output, "{\"msg\":\"3\"}\n");
  EXPECT_EQ(Run(R"(call Echo --data='{"msg":"a"} {"msg":"b"}')").output, "{\"msg\":\"a\"}\n{\"msg\":\"b\"}\n");
}

INSTANTIATE_TEST_SUITE_P(, CallOverWire, ::testing::ValuesIn(kWires), WireName);

TEST(Call, AnswersEachLineOfStandardInputAsItComes) {
  const Served server;
  const Folder folder;
  const std::string pipe = folder.path() + "/pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  Program call({"/bin/sh", "-c", "exec '" TRPCCTL_PROGRAM "' call Echo --data-file=- <" + pipe + server.flags()});
  std::ofstream input(pipe);
  for (const std::string word : {"one", "two"}) {
    input << R"({"msg":")" << word << "\"}\n" << std::flush;
    EXPECT_EQ(call.WaitFor(word), "\"}");
  }
  input << "{\"mgs\":1}\n" << std::flush;
  EXPECT_EQ(call.Wait(), 2);
  EXPECT_THAT(call.output(), HasSubstr("standard input:3: not a trpc.test.helloworld.HelloRequest"));
}

TEST(Call, BadInputIsNamedAndNothingIsSent) {
  const Served server;
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"call", "name a method"},
           {"call SayHelo", "did you mean \"SayHello\"?"},
           {"call Greter/SayHello", "did you mean \"Greeter\"?"},
           {R"(call SayHello --data='{"mgs":"a"}')", "mgs"},
           {"call SayHello --data='{} {}'", "takes one request"},
           {"call SayHello --data-file=/dev/zero", "/dev/zero:1: JSON cannot start with"},
           {"call SayHello --data=", "holds no request"},
           {"call SayHello --data-file=/", "Is a directory"},
           {"call SayHello --untyped", "write the method as /package.Service/Method"},
           {"call SayHello '{}'", "unexpected argument"},
           {"describe Nothing", "no service is named \"Nothing\""},
           {"list --proto=nothing.proto", "there is no file"},
       }) {
    const Printed printed = Trpcctl(arguments + server.flags());
    EXPECT_EQ(printed.exit_code, 2) << arguments;
    EXPECT_THAT(printed.output, HasSubstr(cause));
  }
  EXPECT_EQ(server.seen().calls, 0);
}

TEST(Call, NeedsNoReflectionGivenProtoFilesOrPlainJson) {
  const Served server;
  const Printed typed = Trpcctl("call Upload --data='{} {}' --proto='" SOURCE_ROOT
                                "/benchmarks/stream.proto' --import-path='" SOURCE_ROOT "/examples/helloworld'" +
                                server.flags());
  EXPECT_EQ(typed.output, "{\"msg\":\"2\"}\n");
  const Printed untyped = Trpcctl(
      R"(call trpc.test.helloworld.Greeter/SayHello --untyped --verbose --data='{"msg":"a"}')" + server.flags());
  EXPECT_EQ(untyped.output, "{\"msg\":\"a\"}\nmetadata served-by: greeter\n");
}

TEST(Call, RefusesACertificateThatItDoesNotTrust) {
  const Served server({.tls = true});
  for (const std::string command : {"call SayHello", "bench"}) {
    const Printed printed = Trpcctl(command + " --tls --timeout=60s --target=" + server.address());
    EXPECT_EQ(printed.exit_code, 3);
    EXPECT_THAT(printed.output, HasSubstr("certificate"));
  }
  EXPECT_EQ(Trpcctl("call SayHello --insecure --timeout=60s --target=" + server.address()).output, "{\"msg\":\"\"}\n");
}

TEST(Call, ShowsTheFirstTlvMessageToComeBack) {
  const auto service = std::make_shared<TlvService>("echo");
  service->On(7,
              [](ServerContext& context, const Buffer& payload) { return SendTlv(context.connection(), 8, payload); });
  const auto server = test::StartApp(test::MakeConfig(test::ModelKind::kMerge, {.protocol = "tlv"}), service);
  EXPECT_EQ(Trpcctl("call 7 --data=hi --protocol=TLV --timeout=60s --target=" + server->address()->ToString()).output,
            "{\"id\":8,\"payload\":\"hi\"}\n");
}

TEST(Call, ShowsATlvMessageThatComesWithTheEndOfTls) {
  const test::Authority authority;
  std::optional<Program> call;
  Event started;
  Event closed;
  const auto service = std::make_shared<TlvService>("farewell");
  service->On(7, [&](ServerContext& context, const Buffer& payload) {
    // So that it finds the answer and the close in one read.
    started.Wait();
    call->Signal(SIGSTOP);
    Status status = SendTlv(context.connection(), 8, payload);
    context.connection().Close();
    return status;
  });
  const auto server =
      test::StartApp(test::MakeConfig(test::ModelKind::kMerge, {.protocol = "tlv", .ssl = authority.ServerOptions()}),
                     service, {.on_close = [&](const Connection& /*connection*/) { closed.Set(); }});
  call.emplace(std::vector<std::string>{TRPCCTL_PROGRAM, "call", "7", "--data=bye", "--protocol=tlv", "--timeout=60s",
                                        "--ca-cert=" + authority.cert_path(),
                                        "--target=" + server->address()->ToString()});
  started.Set();
  EXPECT_TRUE(closed.WaitFor(test::kPatience));
  call->Signal(SIGCONT);
  EXPECT_EQ(call->Wait(), 0);
  EXPECT_EQ(call->output(), "{\"id\":8,\"payload\":\"bye\"}\n");
}

TEST(Describe, ReadsProtoFilesAsUsersSaveThem) {
  const Folder folder;
  folder.Write("item.proto", "syntax = 'proto3'; package shop; enum Size { S = 0; } message Item { Size size = 1; }");
  const std::string proto =
      " --proto=" +
      folder.Write("shop.proto",
                   "\xef\xbb\xbfsyntax = 'proto3';\r\npackage shop;\r\nimport 'item.proto';\r\nimport "
                   "'google/protobuf/empty.proto';\r\n"
                   "// What is bought.\r\nmessage Cart { map<string, Item> items = 1; Cart next = 2; }\r\n"
                   "service A { rpc Get(google.protobuf.Empty) returns (Cart); }\r\nservice B { rpc Get(Item) returns "
                   "(Item); }");
  const Printed method = Trpcctl("describe /shop.A/Get" + proto);
  for (const char* part : {"rpc Get(", "// What is bought.\nmessage Cart", "message Item", "enum Size"}) {
    EXPECT_THAT(method.output, HasSubstr(part));
  }
  EXPECT_FALSE(method.Says("ItemsEntry")) << method.output;
  EXPECT_THAT(Trpcctl("describe .shop.Size" + proto).output, HasSubstr("S = 0"));
  EXPECT_THAT(Trpcctl("describe Get" + proto).output, HasSubstr("could be any of shop.A.Get, shop.B.Get"));
  EXPECT_EQ(Trpcctl("list B" + proto).output, "/shop.B/Get   Item -> Item\n");
  EXPECT_THAT(
      Trpcctl("list --proto=" + folder.Write("bad.proto", "syntax = 'proto3';\nmessage M { Nope n = 1; }")).output,
      HasSubstr("bad.proto:2: \"Nope\" is not defined"));
}

}  // namespace
}  // namespace trpc
