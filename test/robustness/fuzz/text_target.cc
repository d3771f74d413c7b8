// The input's first byte picks a parser, and the rest is its text.

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <tuple>

#include "mirror.pb.h"
#include "test/robustness/fuzz/target.h"
#include "test/trpc/config/folder.h"
#include "trpc/codec/http/internal/route_table.h"
#include "trpc/codec/internal/header_text.h"
#include "trpc/codec/internal/json_text.h"
#include "trpc/ctl/json_input.h"
#include "trpc/ctl/load/plan.h"
#include "trpc/ctl/text.h"
#include "trpc/internal/observe/clean_text.h"
#include "trpc/internal/observe/otlp.h"
#include "trpc/internal/observe/trace_headers.h"
#include "trpc/naming/host_resolvers.h"
#include "trpc/naming/internal/etcd_api.h"
#include "trpc/naming/internal/etcd_entry.h"
#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/cgroup.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/topology.h"

namespace trpc::test {
namespace {

std::vector<std::string> Pieces(std::string_view text, char separator) {
  return absl::StrSplit(std::string(text), separator);
}

// None of these looks a name up.
void TryAddresses(std::string_view text) {
  std::ignore = DirectResolver().CheckTarget(text);
  if (const Result<Address> address = Address::FromIp(text, 1); address.ok()) {
    TRPC_CHECK(Address::CheckTarget(address->ToString()).ok(), "an address does not read back");
    TRPC_CHECK(text.find('\0') == std::string_view::npos, "only the start of an address was read");
  }
  if (const Result<Address> address = Address::FromUnixPath(text); address.ok()) {
    TRPC_CHECK(address->unix_path() == text, "a path does not read back");
  }
}

void TryCpuList(std::string_view text) {
  if (const Result<CpuList> cpus = ParseCpuList(text); cpus.ok()) {
    TRPC_CHECK(*ParseCpuList(FormatCpuList(*cpus)) == *cpus, "a CPU list does not read back");
  }
}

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

// What a peer's text goes through on its way to a label, a page or a terminal.
void TryEscaping(std::string_view text) {
  Note note;
  note.set_text(internal::CleanText(text, 64));
  TRPC_CHECK(note.text().size() <= 64 && note.ParseFromString(note.SerializeAsString()), "clean text is not UTF-8");

  std::string json;
  const bool whole = internal::AppendJsonString(text, json);
  internal::JsonScanner scanner(json);
  std::string read;
  TRPC_CHECK(scanner.TakeString(read) && scanner.AtEnd() && (!whole || read == text),
             "a JSON string does not read back");

  TRPC_CHECK(std::ranges::none_of(ctl::Printable(text), absl::ascii_iscntrl), "a control character is printed");
}

// A pattern, a space and a path.
void TryRoute(std::string_view text) {
  const std::vector<std::string> words = Pieces(text, ' ');
  const Result<internal::PathPattern> pattern = internal::PathPattern::Parse(words.front());
  Metadata parameters;
  if (!pattern.ok() || !pattern->Match(words.back(), &parameters)) return;
  const Result<std::string> path = pattern->Fill(parameters);
  if (!path.ok()) return;
  Metadata again;
  TRPC_CHECK(pattern->Match(*path, &again), "a filled pattern does not match itself");
  for (const auto [name, value] : parameters) TRPC_CHECK(again.Find(name) == value, "a parameter changed on its way");
}

void TryEtcdEntry(std::string_view text) {
  const Result<internal::EtcdEntry> entry = internal::EtcdEntry::Parse(text);
  if (!entry.ok()) return;
  const Result<internal::EtcdEntry> again = internal::EtcdEntry::Parse(entry->ToJson());
  TRPC_CHECK(again.ok() && again->address == entry->address && again->protocol == entry->protocol &&
                 again->weight == entry->weight,
             "an etcd entry does not read back");
}

// Those that are read without generated code.
void TryReplies(std::string_view bytes) {
  std::ignore = internal::EtcdMember::ReadChanges(Buffer(bytes));
  const std::string_view message = internal::otlp::ReadExportResponse(bytes).message;
  TRPC_CHECK(bytes.find(message) != std::string_view::npos, "a collector's message is not from its reply");
}

void TryJsonInput(std::string_view text) {
  ctl::JsonInput input{std::string(text), "input"};
  for (auto value = input.Next(); value.ok() && value->has_value(); value = input.Next()) {
    const size_t at = text.find((*value)->text);
    TRPC_CHECK(!(*value)->text.empty() && at != std::string_view::npos, "a request is not the next part of its file");
    text.remove_prefix(at + (*value)->text.size());
  }
}

// One argument on each line. Nothing here connects or opens a file.
void TryCommandLine(std::string_view text) {
  static constexpr std::array kTimes = {ctl::Flag{"warmup", "TIME", "1s", ""}, ctl::Flag{"duration", "TIME", "1s", ""}};
  static constexpr std::array<ctl::FlagGroup, 5> kGroups = {
      {{"", ctl::kAddressFlags}, {"", ctl::kWireFlags}, {"", ctl::kKindFlags}, {"", ctl::kLoadFlags}, {"", kTimes}}};
  std::vector<std::string> lines = Pieces(text, '\n');
  std::vector<char*> args(lines.size());
  std::ranges::transform(lines, args.begin(), [](std::string& line) { return line.data(); });
  ctl::Flags flags(args, kGroups);
  std::ignore = ctl::ReadPlan(flags);
  for (ctl::Flags& part : flags.SplitAt("method", ctl::kKindFlags)) std::ignore = part.Numbers("weight", 1, 100);
}

// The mounts, the process's cgroups, and the quota, with bars between.
void TryCgroup(const Folder& root, std::string_view text) {
  std::vector<std::string> files = Pieces(text, '|');
  files.resize(3);
  root.Write("proc/self/mountinfo", files[0]);
  root.Write("proc/self/cgroup", files[1]);
  for (const char* name : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) root.Write(name, files[2]);
  TRPC_CHECK(internal::ReadCpuQuota(root.path()).value_or(1) > 0, "a quota allows no time");
}

class TextTarget final : public FuzzTarget {
 public:
  TextTarget() { std::filesystem::create_directories(root_.path() + "/proc/self"); }

  std::vector<std::string> Seeds() override {
    std::vector<std::string> seeds;
    for (size_t i = 0; i < parsers_.size(); ++i) {
      for (const std::string& seed : parsers_[i].seeds) seeds.push_back(static_cast<char>(i) + seed);
    }
    return seeds;
  }

  void Run(std::string_view input) override {
    parsers_[static_cast<uint8_t>(input[0]) % parsers_.size()].run(input.substr(1));
  }

 private:
  struct Parser {
    std::function<void(std::string_view)> run;
    std::vector<std::string> seeds;
  };

  const Folder root_;
  const std::vector<Parser> parsers_ = {
      {TryAddresses, {"10.0.0.1:80(3), [fe80::1%lo]:80, name.test:80, unix:/run/a", "::ffff:1.2.3.4", "1.2.3.4"}},
      {TryCpuList, {"0-4,6, 9"}},
      {TryHeaders, {"key=a%20b\xc3\xa9", "YWJj,YQ==", "Content-Type= a "}},
      {TryTraceContext, {"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "a=1, tenant@vendor=2", "a=b"}},
      {TryEscaping, {"a \"b\"\\\n\xc3\xa9\xe2\x80\xa8\xf0\x9f\x98\x80\xff"}},
      {TryRoute, {"/users/{id}/a%20b/{path...} /users/7%2F/a%20b/c/d"}},
      {TryEtcdEntry,
       {R"({"Op":0,"Addr":"a\u00e9\ud83d\ude00:1","Metadata":{"protocol":"trpc","weight":2,"x":[1e3,null]}})"}},
      {TryReplies, {"\x5a\x0a\x08\x01\x12\x06\x0a\x01k\x2a\x01v", "\x20\x01\x32\x02no", "\x0a\x06\x08\x03\x12\x02no"}},
      {TryJsonInput, {"\xef\xbb\xbf[{\"a\": [1, \"]\\\"\"]},\r\n-2.5, \"x\"]\n{} true"}},
      {TryCommandLine,
       {"--target=a:1\n--protocol\nGRPC\n--timeout=1.5s\n--metadata=k=v\n--tls\n--in-flight=2\n--method=a\n--weight=1,"
        "2\n"
        "--method=b\n--\nrest"}},
      {[this](std::string_view text) { TryCgroup(root_, text); },
       {"30 24 0:26 /a\\040b / rw shared:4 - cgroup2 cgroup2 rw\n31 24 0:27 / / rw - cgroup cgroup rw,cpu\n|"
        "0::/a b/c\n4:cpu,cpuacct:/d\n|150000 100000\n"}},
  };
};

}  // namespace

std::unique_ptr<FuzzTarget> NewTextTarget() { return std::make_unique<TextTarget>(); }

}  // namespace trpc::test
