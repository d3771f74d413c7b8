// Serves one call and makes it.

#include <cstdio>
#include <memory>

#include "api/greeter.trpc.pb.h"
#include "trpc/app.h"

namespace {

using google::protobuf::StringValue;

class Greeter final : public consumer::Greeter::Service {
  trpc::Status Greet(trpc::ServerContext& /*context*/, const consumer::Name& name, StringValue& reply) override {
    reply.set_value("Hello, " + name.text());
    return {};
  }
};

trpc::Result<StringValue> ServeAndCall() {
  const auto created = trpc::App::Create();
  if (!created.ok()) return created.status();
  trpc::App& app = **created;
  if (trpc::Status status = app.Serve(std::make_unique<Greeter>()); !status.ok()) return status;
  if (trpc::Status status = app.Start(); !status.ok()) return status;
  const auto greeter = app.Connect<consumer::Greeter>({.target = app.address()->ToString()});
  if (!greeter.ok()) return greeter.status();
  consumer::Name name;
  name.set_text("consumer");
  return greeter->Greet(name);
}

}  // namespace

int main() {
  const trpc::Result<StringValue> reply = ServeAndCall();
  std::puts(reply.ok() ? reply->value().c_str() : reply.status().ToString().c_str());
  return reply.ok() ? 0 : 1;
}
