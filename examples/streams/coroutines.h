#pragma once

// The same service as coroutines. One that waits holds no stack, which suits very many quiet streams.

#include <cstdint>
#include <iostream>

#include "examples/streams/number.h"

namespace numbers {

class CoroutineNumbers final : public Numbers::AsyncService {
 public:
  trpc::Future<trpc::Status> Count(trpc::ServerContext& /*context*/, const Number& last,
                                   trpc::ServerWriter<Number> replies) override {
    Number number;
    while (number.value() < last.value()) {
      number.set_value(number.value() + 1);
      if (!co_await replies.WriteAsync(number)) break;
    }
    co_return replies.status();
  }

  trpc::Future<trpc::Status> Sum(trpc::ServerContext& /*context*/, trpc::ServerReader<Number> requests,
                                 Number& sum) override {
    Number number;
    while (co_await requests.ReadAsync(number)) {
      if (!Add(number, sum)) co_return Overflow();
    }
    co_return requests.status();
  }

  trpc::Future<trpc::Status> RunningSum(trpc::ServerContext& /*context*/,
                                        trpc::ServerStream<Number, Number> stream) override {
    Number number;
    Number sum;
    while (co_await stream.ReadAsync(number)) {
      if (!Add(number, sum)) co_return Overflow();
      if (!co_await stream.WriteAsync(sum)) break;
    }
    co_return stream.status();
  }
};

inline trpc::Future<trpc::Status> PrintRunningSum(Numbers::Client client) {
  const trpc::ClientStream<Number, Number> stream = client.RunningSum();
  Number term;
  Number sum;
  for (int64_t value = 10; value <= 30; value += 10) {
    term.set_value(value);
    if (!co_await stream.WriteAsync(term)) break;
    if (!co_await stream.ReadAsync(sum)) break;
    std::cout << "so far " << sum.value() << '\n';
  }
  co_return co_await stream.FinishAsync();
}

}  // namespace numbers
