#pragma once

// Streams in blocking style. A read or a write that has to wait parks the task, on every thread model.

#include <cstdint>
#include <iostream>

#include "examples/streams/number.h"

namespace numbers {

class BlockingNumbers final : public Numbers::Service {
 public:
  trpc::Status Count(trpc::ServerContext& /*context*/, const Number& last,
                     trpc::ServerWriter<Number> replies) override {
    for (int64_t done = 0; done < last.value(); ++done) {
      if (!replies.Write(NumberOf(done + 1))) break;
    }
    return replies.status();
  }

  trpc::Status Sum(trpc::ServerContext& /*context*/, trpc::ServerReader<Number> requests, Number& sum) override {
    for (Number number; requests.Read(number);) {
      if (!Add(number, sum)) return Overflow();
    }
    return requests.status();
  }

  trpc::Status RunningSum(trpc::ServerContext& /*context*/, trpc::ServerStream<Number, Number> stream) override {
    Number sum;
    for (Number number; stream.Read(number);) {
      if (!Add(number, sum)) return Overflow();
      if (!stream.Write(sum)) break;
    }
    return stream.status();
  }
};

inline trpc::Status PrintCount(const Numbers::Client& client) {
  const trpc::ClientReader<Number> counted = client.Count(NumberOf(3));
  for (Number number; counted.Read(number);) std::cout << "counted " << number.value() << '\n';
  return counted.Finish();
}

inline trpc::Status PrintSum(const Numbers::Client& client) {
  const trpc::ClientWriter<Number, Number> terms = client.Sum();
  for (int64_t term = 1; term <= 100; ++term) {
    if (!terms.Write(NumberOf(term))) break;
  }
  const trpc::Result<Number> sum = terms.Finish();
  if (sum.ok()) std::cout << "sum " << sum->value() << '\n';
  return sum.status();
}

}  // namespace numbers
