#pragma once

// trpcctl as a user runs it, and a server in this process for it to call.

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <gtest/gtest.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "benchmarks/echo_service.h"
#include "benchmarks/stream_service.h"
#include "test/support/certificates.h"
#include "test/support/program.h"
#include "test/support/rpc.h"
#include "trpc/http_service.h"

namespace trpc {

struct Printed {
  // By a path such as "errors.0.count". Throws if there is none.
  const google::protobuf::Value& At(const std::string& path) const {
    const google::protobuf::Value* value = &json;
    for (const std::string& step : std::vector<std::string>(absl::StrSplit(path, '.'))) {
      if (value->has_list_value() ? std::stoi(step) >= value->list_value().values_size()
                                  : !value->struct_value().fields().contains(step)) {
        throw std::out_of_range(path + " is not in " + output);
      }
      value = value->has_list_value() ? &value->list_value().values(std::stoi(step))
                                      : &value->struct_value().fields().at(step);
    }
    return *value;
  }
  double operator[](const std::string& path) const { return At(path).number_value(); }
  std::string Text(const std::string& path) const { return At(path).string_value(); }
  int Size(const std::string& path) const { return At(path).list_value().values_size(); }
  bool Says(std::string_view text) const { return output.find(text) != std::string::npos; }

  int exit_code = -1;
  std::string output;
  google::protobuf::Value json;
};

// The shell reads `arguments`.
inline Printed Trpcctl(const std::string& arguments) {
  Program program({"/bin/sh", "-c", "exec '" TRPCCTL_PROGRAM "' " + arguments});
  Printed printed;
  printed.exit_code = program.Wait();
  printed.output = program.output();
  if (arguments.find("--format=json") != std::string::npos) {
    EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(printed.output, &printed.json).ok()) << printed.output;
  }
  return printed;
}

struct Wire {
  std::string protocol = "trpc";
  bool tls = false;
  bool unix_socket = false;
  std::string flags{};
};

inline const std::vector<Wire> kWires = {
    {.protocol = "trpc", .unix_socket = true, .flags = "--compression=snappy"},
    {.protocol = "trpc", .tls = true},
    {.protocol = "grpc", .flags = "--compression=gzip"},
    {.protocol = "grpc", .tls = true},
    {.protocol = "http"},
    {.protocol = "http", .tls = true},
};

inline std::string WireName(const ::testing::TestParamInfo<Wire>& wire) {
  return wire.param.protocol + (wire.param.tls ? "_tls" : "") + (wire.param.unix_socket ? "_unix" : "");
}

// Greeter, Streamer and the route "GET /status/{code}", on one address.
class Served {
 public:
  // Of Greeter's calls.
  struct Seen {
    int calls = 0;
    std::map<std::string, int> messages{};
    std::string user{};
  };

  explicit Served(const Wire& wire = {}) {
    ServiceConfig entry;
    if (wire.tls) entry.ssl = authority_.ServerOptions();
    if (wire.unix_socket) entry.unix_path = authority_.folder().path() + "/socket";
    app_ = *App::Create(test::MakeConfig(test::ModelKind::kMerge, entry));
    const auto routes = std::make_shared<HttpService>("routes");
    routes->On("GET /status/{code}",
               [](ServerContext& /*context*/, const HttpRequest& request, HttpResponse& response) {
                 response.status = std::stoi(std::string(request.path.substr(request.path.rfind('/') + 1)));
                 return Status();
               });
    TRPC_CHECK(app_->Serve(greeter_).ok() && app_->Serve(std::make_shared<test::helloworld::StreamService>()).ok() &&
                   app_->Serve(routes).ok() && app_->Start().ok(),
               "cannot serve");
    flags_ = " --timeout=60s --target=" + address() + " --protocol=" + wire.protocol + " " + wire.flags +
             (wire.tls ? " --ca-cert=" + authority_.cert_path() : "") + " ";
  }

  std::string address() const { return app_->address()->ToString(); }
  // What reaches it.
  const std::string& flags() const { return flags_; }
  Seen seen() const {
    const std::lock_guard lock(greeter_->mutex);
    return greeter_->seen;
  }

 private:
  struct Greeter : test::helloworld::EchoService {
    Status SayHello(ServerContext& context, const test::helloworld::HelloRequest& request,
                    test::helloworld::HelloReply& reply) override {
      {
        const std::lock_guard lock(mutex);
        ++seen.calls;
        ++seen.messages[request.msg()];
        seen.user = context.metadata().Find("user").value_or("");
      }
      context.reply_metadata().Add("served-by", "greeter");
      return EchoService::SayHello(context, request, reply);
    }
    std::mutex mutex;
    Seen seen;
  };

  const test::Authority authority_;
  const std::shared_ptr<Greeter> greeter_ = std::make_shared<Greeter>();
  std::unique_ptr<App> app_;
  std::string flags_;
};

}  // namespace trpc
