#include <absl/strings/ascii.h>

#include <algorithm>
#include <tuple>

#include "mirror.pb.h"
#include "test/robustness/fuzz/target.h"
#include "trpc/codec/internal/header_text.h"
#include "trpc/internal/observe/clean_text.h"
#include "trpc/internal/observe/trace_headers.h"
#include "trpc/naming/host_resolvers.h"
#include "trpc/runtime/check.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/topology.h"

namespace trpc::test {
namespace {

void TryHeaders(std::string_view text) {
  const std::string encoded = internal::PercentEncode(text);
  TRPC_CHECK(std::ranges::all_of(encoded, absl::ascii_isprint) && internal::PercentDecode(encoded) == text,
             "percent-encoding lost or let through something");
  std::ignore = internal::PercentDecode(text);

  const std::string_view key = text.substr(0, text.find('='));
  Metadata metadata;
  std::ignore = internal::AddMetadata("key-bin", text, metadata);
  metadata.Add(key, text.substr(key.size()));
  Metadata headers;
  std::ignore = internal::AddHeaders(metadata, headers);
  for (const auto [name, value] : headers) {
    const std::string_view breaks("\r\n\0", 3);
    TRPC_CHECK(
        name.find_first_of(breaks) == std::string_view::npos && value.find_first_of(breaks) == std::string_view::npos,
        "metadata broke out of its header");
  }
}

void TryTraceContext(std::string_view text) {
  const Metadata incoming = {{"traceparent", text}, {"tracestate", text}};
  TRPC_CHECK(internal::ReadTraceState(incoming).size() <= 512, "a tracestate is over its limit");
  const SpanContext context = internal::ReadTraceParent(incoming);
  if (!context.trace_id) return;
  Metadata outgoing;
  internal::WriteTraceParent(context, outgoing);
  TRPC_CHECK(internal::ReadTraceParent(outgoing).trace_id == context.trace_id, "a trace id changed on its way");
}

class TextTarget final : public FuzzTarget {
 public:
  std::vector<std::string> Seeds() override {
    return {"10.0.0.1:80(3), [fe80::1%lo]:80, name.test:80, unix:/run/a",
            "::ffff:1.2.3.4",
            "0-4,6, 9",
            "key=a%20b\xc3\xa9",
            "YWJj,YQ==",
            "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
            "a=1, tenant@vendor=2"};
  }

  void Run(std::string_view input) override {
    std::ignore = DirectResolver().CheckTarget(input);
    if (const Result<Address> address = Address::FromIp(input, 1); address.ok()) {
      TRPC_CHECK(Address::CheckTarget(address->ToString()).ok(), "an address does not read back");
    }
    if (const Result<CpuList> cpus = ParseCpuList(input); cpus.ok()) {
      TRPC_CHECK(*ParseCpuList(FormatCpuList(*cpus)) == *cpus, "a CPU list does not read back");
    }
    TryHeaders(input);
    TryTraceContext(input);
    Note note;
    note.set_text(internal::CleanText(input, 64));
    TRPC_CHECK(note.text().size() <= 64 && note.ParseFromString(note.SerializeAsString()), "clean text is not UTF-8");
  }
};

}  // namespace

std::unique_ptr<FuzzTarget> NewTextTarget() { return std::make_unique<TextTarget>(); }

}  // namespace trpc::test
