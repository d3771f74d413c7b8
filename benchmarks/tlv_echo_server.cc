// tlv_echo_server --config=FILE
//
// Echoes message id 1. The file's entry needs `protocol: tlv`, as in tlv_echo.yaml.

#include <cstdint>
#include <memory>

#include "trpc/main.h"
#include "trpc/tlv_service.h"

int main(int argc, char** argv) {
  constexpr uint32_t kEcho = 1;
  const auto service = std::make_shared<trpc::TlvService>("echo");
  service->On(kEcho, [](trpc::ServerContext& context, const trpc::Buffer& payload) {
    return trpc::SendTlv(context.connection(), kEcho, payload);
  });
  return trpc::Main(argc, argv, [&service](trpc::App& app) { return app.Serve(service); });
}
