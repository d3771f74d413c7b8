// catalog_client HOST:PORT
//
// Calls catalog_server over HTTP, with the generated client and with plain requests.

#include <iostream>
#include <memory>
#include <string>

#include "catalog.trpc.pb.h"
#include "trpc/app.h"
#include "trpc/http_client.h"

namespace {

trpc::Status ListItems(trpc::App& app, const std::string& target) {
  const auto catalog = app.Connect<shop::Catalog>({.target = target, .protocol = "http"});
  if (!catalog.ok()) return catalog.status();
  const auto items = catalog->ListItems({}, {.content_type = trpc::ContentType::kJson});
  for (shop::Item item; items.Read(item);) std::cout << item.name() << '\n';
  return items.status();
}

trpc::Status UseRoutes(trpc::App& app, const std::string& target) {
  const trpc::Result<trpc::HttpClient> client = trpc::HttpClient::Connect(app, {.target = target});
  if (!client.ok()) return client.status();

  const auto price = client->Send({.path = "/prices/{name}", .parameters = {{"name", "green tea"}}});
  if (!price.ok()) return price.status();
  std::cout << price->status << ' ' << price->body.ToString();

  const auto upload = client->Open({.verb = "PUT", .path = "/scale"});
  if (!upload.ok()) return upload.status();
  const trpc::Buffer megabyte(std::string(1'000'000, '.'));
  for (int left = 20; left > 0 && upload->Write(megabyte);) --left;
  const trpc::Result<trpc::HttpResponse> response = upload->Response();
  if (!response.ok()) return response.status();
  for (trpc::Buffer piece; upload->Read(piece);) std::cout << piece.ToString();
  return upload->status();
}

trpc::Status Run(const std::string& target) {
  const trpc::Result<std::unique_ptr<trpc::App>> app = trpc::App::Create();
  if (!app.ok()) return app.status();
  const trpc::Status status = ListItems(**app, target);
  return status.ok() ? UseRoutes(**app, target) : status;
}

}  // namespace

int main(int argc, char** argv) {
  const trpc::Status status = Run(argc > 1 ? argv[1] : "127.0.0.1:8080");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
