// filters_server --config=examples/filters/server.yaml

#include "trpc/main.h"

#include <memory>

#include "examples/filters/frontend.h"
#include "examples/filters/tenants.h"

int main(int argc, char** argv) {
  const auto setup = [](trpc::App& app) {
    const trpc::Result<filters::Greeter::Client> backend = app.Connect<filters::Greeter>();
    return backend.ok() ? app.Serve(std::make_shared<filters::Frontend>(*backend)) : backend.status();
  };
  return trpc::Main(argc, argv, setup, filters::Plugins());
}
