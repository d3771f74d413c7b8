// catalog_server --config=examples/http/server.yaml
//
// One port has a service for tRPC, gRPC and curl, and some plain routes beside it.

#include <charconv>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "catalog.trpc.pb.h"
#include "trpc/http_service.h"
#include "trpc/main.h"

namespace {

using Prices = std::map<std::string, int, std::less<>>;

class CatalogImpl final : public shop::Catalog::Service {
 public:
  explicit CatalogImpl(const Prices& prices) : prices_(prices) {}

  trpc::Status GetItem(trpc::ServerContext& /*context*/, const shop::ItemRequest& request, shop::Item& item) override {
    const auto found = prices_.find(request.name());
    if (found == prices_.end()) return {trpc::StatusCode::kNotFound, "we do not sell " + request.name()};
    item = ItemOf(*found);
    return {};
  }

  trpc::Status ListItems(trpc::ServerContext& /*context*/, const shop::ListRequest& request,
                         trpc::ServerWriter<shop::Item> items) override {
    for (const Prices::value_type& price : prices_) {
      if (request.max_cents() != 0 && price.second > request.max_cents()) continue;
      if (!items.Write(ItemOf(price))) break;
    }
    return items.status();
  }

 private:
  static shop::Item ItemOf(const Prices::value_type& price) {
    shop::Item item;
    item.set_name(price.first);
    item.set_cents(price.second);
    return item;
  }

  const Prices& prices_;
};

// Takes a body of any size, a piece at a time.
trpc::Status Weigh(trpc::ServerContext& /*context*/, const trpc::HttpRequest& /*request*/,
                   trpc::HttpServerStream& stream) {
  size_t size = 0;
  for (trpc::Buffer piece; stream.Read(piece);) size += piece.size();
  if (!stream.status().ok()) return stream.status();
  stream.Respond(
      {.headers = {{"content-type", "text/plain"}}, .body = trpc::Buffer(std::to_string(size) + " bytes\n")});
  return {};
}

// Gives a body of any size, as fast as the client reads it.
trpc::Status Pad(trpc::ServerContext& /*context*/, const trpc::HttpRequest& request, trpc::HttpServerStream& stream) {
  const std::string_view text = request.query.Find("kib").value_or("1");
  size_t count = 0;
  if (std::from_chars(text.begin(), text.end(), count).ec != std::errc()) {
    return {trpc::StatusCode::kInvalidArgument, "kib must be a number"};
  }
  const trpc::Buffer piece(std::string(1024, '.'));
  while (count > 0 && stream.Write(piece)) --count;
  return stream.status();
}

std::unique_ptr<trpc::HttpService> NewRoutes(const Prices& prices) {
  auto routes = std::make_unique<trpc::HttpService>("shop");
  routes->On("GET /prices/{name}",
             [&prices](trpc::ServerContext&, const trpc::HttpRequest& request, trpc::HttpResponse& response) {
               const auto found = prices.find(request.parameters.Find("name").value_or(""));
               if (found == prices.end()) return trpc::Status(trpc::StatusCode::kNotFound, "no such item");
               response.headers.Add("content-type", "text/plain");
               response.body.Append(std::to_string(found->second) + "\n");
               return trpc::Status();
             });
  routes->OnStream("PUT /scale", Weigh);
  routes->OnStream("GET /padding", Pad);
  return routes;
}

}  // namespace

int main(int argc, char** argv) {
  const Prices prices = {{"green tea", 450}, {"kettle", 2900}, {"mug", 800}};
  return trpc::Main(argc, argv, [&prices](trpc::App& app) {
    const trpc::Status status = app.Serve(std::make_unique<CatalogImpl>(prices));
    return status.ok() ? app.Serve(NewRoutes(prices)) : status;
  });
}
