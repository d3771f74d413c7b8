// A small shop that keeps itself busy, so that its admin page has something in every view. It prints that page's
// address, calls each method that its input names, and stops at the end of the input.
//
// Its config also gives a `dead_backend`, and may give `markup` to put in a method's name and in an error.

#include <unistd.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <memory>
#include <random>
#include <string>

#include "trpc/app.h"
#include "trpc/raw_service.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/this_task.h"

namespace shop {
namespace {

using namespace std::chrono_literals;
using trpc::Buffer;
using trpc::ServerContext;
using trpc::Status;
using trpc::StatusCode;

// The callers send it, evenly spread from 0 to 1.
double Luck(const Buffer& request) { return std::stod(request.ToString()); }

[[gnu::noinline]] void RankProducts(trpc::Duration time) {
  for (const trpc::TimePoint end = trpc::After(time); trpc::Clock::now() < end;) continue;
}

[[gnu::noinline]] Status WaitForBank(double luck) {
  trpc::SleepFor(std::chrono::milliseconds(luck > 0.97 ? 300 : 20 + static_cast<int>(30 * luck)));
  return luck < 0.08 ? Status(StatusCode::kFailedPrecondition, "the card was declined") : Status();
}

std::shared_ptr<trpc::RawService> MakeShop(const std::string& markup) {
  auto shop = std::make_shared<trpc::RawService>("shop.Store");
  shop->On("/shop.Store/GetProduct", [](ServerContext&, const Buffer& request, Buffer&) {
    return Luck(request) < 0.005 ? Status(StatusCode::kNotFound, "no such product") : Status();
  });
  shop->On("/shop.Store/Search", [](ServerContext&, const Buffer& request, Buffer&) {
    RankProducts(std::chrono::microseconds(300 + static_cast<int>(900 * Luck(request))));
    return Status();
  });
  shop->On("/shop.Store/Checkout",
           [](ServerContext&, const Buffer& request, Buffer&) { return WaitForBank(Luck(request)); });
  shop->On("/shop.Store/Block", [](ServerContext&, const Buffer&, Buffer&) {
    sleep(600);
    return Status();
  });
  if (markup.empty()) return shop;
  shop->On("/shop.Store/" + markup, [markup](ServerContext&, const Buffer&, Buffer&) {
    RankProducts(20ms);
    trpc::SleepFor(400ms);
    return Status(StatusCode::kInternal, markup);
  });
  return shop;
}

// Calls at a rate that rises and falls.
void KeepCalling(trpc::App& app, const trpc::Stub& stub, const std::string& method, double per_second) {
  trpc::Spawn(*app.runtime(), [stub, method, per_second, stopping = app.stopping()] {
    std::minstd_rand random(method.size());
    const trpc::TimePoint start = trpc::Clock::now();
    while (!stopping.stop_requested()) {
      const double phase =
          std::chrono::duration<double>(trpc::Clock::now() - start).count() / 7 + static_cast<double>(method.size());
      trpc::SleepFor(std::chrono::duration_cast<trpc::Duration>(1.0s / per_second / (1 + std::sin(phase) / 3)));
      Buffer request;
      request.Append(std::to_string(std::uniform_real_distribution()(random)));
      trpc::Spawn([stub, method, request] { std::ignore = stub.CallRaw(method, request); });
    }
  });
}

Status Run(const std::string& config_path) {
  trpc::Result<trpc::Config> config = trpc::LoadConfig(config_path);
  if (!config.ok()) return config.status();
  const std::string markup(config->document["markup"].text());
  const std::unique_ptr<trpc::App> app = *trpc::App::Create(*config);
  if (Status status = app->Serve(MakeShop(markup)); !status.ok()) return status;
  if (Status status = app->Start(); !status.ok()) return status;
  const std::string address = app->address()->ToString();
  const std::string backends = address + "," + std::string(config->document["dead_backend"].text());
  KeepCalling(*app, *app->OpenStub({.name = "catalog", .target = backends}), "/shop.Store/GetProduct", 15);

  const std::unique_ptr<trpc::App> customers = *trpc::App::Create({.log = {.min_level = trpc::LogLevel::kError}});
  const trpc::Stub store = *customers->OpenStub({.target = address});
  KeepCalling(*customers, store, "/shop.Store/GetProduct", 300);
  KeepCalling(*customers, store, "/shop.Store/Search", 120);
  KeepCalling(*customers, store, "/shop.Store/Checkout", 40);
  if (!markup.empty()) KeepCalling(*customers, store, "/shop.Store/" + markup, 8);

  std::cout << app->admin_address()->ToString() << '\n' << std::flush;
  for (std::string method; std::getline(std::cin, method);) std::ignore = store.SendRaw(method, {});
  return {};
}

}  // namespace
}  // namespace shop

int main(int argc, char** argv) {
  const trpc::Status status = shop::Run(argc > 1 ? argv[1] : "");
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
