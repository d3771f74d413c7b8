// proxy_server --config=examples/proxy/proxy.yaml

#include "trpc/main.h"
#include "examples/proxy/proxy.h"

int main(int argc, char** argv) {
  return trpc::Main(argc, argv, [](trpc::App& app) {
    const trpc::Result<trpc::Stub> backend = app.OpenStub("backend");
    return backend.ok() ? app.Serve(proxy::NewProxy(*backend)) : backend.status();
  });
}
