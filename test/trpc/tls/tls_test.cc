#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <random>
#include <thread>
#include <vector>

#include "test/support/certificates.h"
#include "test/support/program.h"
#include "test/trpc/rpc/fixture.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
namespace fs = std::filesystem;

std::string Noise(size_t size) {
  std::minstd_rand random(size);
  std::string text(size, ' ');
  for (char& c : text) c = static_cast<char>('a' + random() % 26);
  return text;
}

// One call on a new connection.
Result<HelloReply> CallOnce(App& app, std::string target, TlsOptions ssl) {
  return app.Connect<Greeter>(ClientConfig{.target = std::move(target), .timeout = kPatience, .ssl = std::move(ssl)})
      ->SayHello(Hello("hi"));
}
Result<HelloReply> CallOnce(App& server, TlsOptions ssl) {
  return CallOnce(server, server.address()->ToString(), std::move(ssl));
}

testing::AssertionResult IsRefused(const Result<HelloReply>& reply, std::string_view cause) {
  if (!reply.status().not_run()) return testing::AssertionFailure() << "may have run: " << Text(reply);
  return Is(reply.status(), StatusCode::kUnavailable, cause);
}

std::shared_ptr<Service> TellCaller() {
  return Handle([](ServerContext& context, const HelloRequest& /*request*/, HelloReply& reply) {
    reply.set_msg(context.peer_identity() != nullptr ? context.peer_identity()->common_name : "nobody");
    return Status();
  });
}

std::string Request(uint32_t id, const std::string& text) {
  Frame frame;
  frame.id = id;
  frame.method = kSayHello;
  frame.body.Append(Body(text));
  Buffer bytes;
  EXPECT_TRUE(IsOk(TrpcProtocol().NewClientCodec({})->Encode(frame, bytes)));
  return bytes.ToString();
}

// A blocking client on OpenSSL's own socket code, with a small receive buffer.
class TlsPeer {
 public:
  explicit TlsPeer(const Address& address, int version = TLS1_3_VERSION)
      : socket_(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const int size = 32 << 10;
    const timeval patience{.tv_sec = kPatience.count(), .tv_usec = 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    EXPECT_EQ(connect(socket_.get(), address.data(), address.size()), 0);
    SSL_set_max_proto_version(ssl(), version);
    SSL_set_fd(ssl(), socket_.get());
    EXPECT_EQ(SSL_connect(ssl()), 1);
  }

  SSL* ssl() const { return ssl_.get(); }
  int descriptor() const { return socket_.get(); }
  void Write(std::string_view bytes) const { EXPECT_GT(SSL_write(ssl(), bytes.data(), bytes.size()), 0); }
  // The records for `bytes`, for the test to send as it likes. Nothing can be written afterwards.
  std::string Seal(std::string_view bytes) const {
    BIO* memory = BIO_new(BIO_s_mem());
    SSL_set0_wbio(ssl(), memory);
    Write(bytes);
    std::string records(BIO_ctrl_pending(memory), '\0');
    BIO_read(memory, records.data(), static_cast<int>(records.size()));
    return records;
  }
  void SendRaw(std::string_view bytes) const { send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  // The next reply's text, or how the connection ended.
  std::string Next() {
    Frame frame;
    while (input_.empty() || !*codec_->Decode(input_, frame)) {
      const std::span<char> room = input_.Reserve(16 << 10);
      const int size = SSL_read(ssl(), room.data(), static_cast<int>(room.size()));
      if (size <= 0) {
        return SSL_get_error(ssl(), size) == SSL_ERROR_ZERO_RETURN ? "close_notify" : internal::TakeOpenSslError();
      }
      input_.Commit(size);
    }
    HelloReply reply;
    EXPECT_TRUE(reply.ParseFromString(frame.body.ToString()));
    return reply.msg();
  }

 private:
  internal::Descriptor socket_;
  internal::Owned<SSL_CTX> context_{SSL_CTX_new(TLS_client_method())};
  internal::Owned<SSL> ssl_{SSL_new(context_.get())};
  std::unique_ptr<Codec> codec_ = TrpcProtocol().NewClientCodec({});
  Buffer input_;
};

// Reads and drops whatever comes. Whether the other end then closed.
bool IsClosedByPeer(const internal::Descriptor& socket) {
  return Eventually([&] {
    std::array<char, 4096> bytes{};
    const ssize_t size = recv(socket.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN);
  });
}

internal::Descriptor SendTo(const Address& address, std::string_view bytes) {
  internal::Descriptor opened(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  EXPECT_EQ(connect(opened.get(), address.data(), address.size()), 0);
  send(opened.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  return opened;
}

class TlsOnModel : public RpcTest {
 protected:
  Pair StartSecurePair(std::shared_ptr<Service> service) const {
    return StartPair(std::move(service), {.ssl = authority_.ServerOptions()},
                     {.timeout = kPatience, .ssl = authority_.ClientOptions()});
  }

  const Authority authority_;
};
TRPC_ON_EVERY_MODEL(TlsOnModel);

TEST_P(TlsOnModel, MessagesOfEverySizeCrossTogether) {
  const Pair pair = StartSecurePair(Echo());
  std::vector<std::pair<std::string, Future<Result<HelloReply>>>> calls;
  for (const size_t size : {0, 1, 2'047, 3'000, 16'300, 16'384, 16'385, 70'000, 245'760, 6'000'000, 5, 5'000, 5'001}) {
    const std::string text = Noise(size);
    calls.emplace_back(text, pair.client.async().SayHello(Hello(text)));
  }
  for (size_t size = 1; size < 300; ++size) {
    calls.emplace_back(Noise(size), pair.client.async().SayHello(Hello(Noise(size))));
  }
  for (auto& [text, reply] : calls) EXPECT_TRUE(Text(std::move(reply).Get()) == text) << text.size();
}

TEST_P(TlsOnModel, SlowReaderThatHasClosedItsSideGetsEveryByteAndThenCloseNotify) {
  const std::string text = Noise(6'000'000);
  const auto server = StartServer(Echo(), {.ssl = authority_.ServerOptions()});
  TlsPeer peer(*server->address(), IsFiber() ? TLS1_2_VERSION : TLS1_3_VERSION);
  peer.Write(Request(1, text));
  SSL_shutdown(peer.ssl());
  EXPECT_TRUE(peer.Next() == text);
  EXPECT_EQ(peer.Next(), "close_notify");
}

TEST_P(TlsOnModel, HandlersAndHooksSeeWhoTheClientIs) {
  TlsOptions ssl = authority_.ServerOptions();
  ssl.mutual_auth = true;
  std::atomic<int> hooks = 0;
  TlsInfo seen;
  const auto server =
      StartApp(ConfigWith({.ssl = ssl}), TellCaller(),
               {.on_open =
                    [&](const Connection& connection) {
                      seen = *connection.tls();
                      ++hooks;
                    },
                .on_close = [&](const Connection& connection) { hooks += connection.tls()->peer ? 1 : 9; }});
  EXPECT_TRUE(IsRefused(CallOnce(*server, authority_.ClientOptions()), "certificate required"));
  TlsOptions client = authority_.ClientOptions(authority_.Issue(
      {.common_name = "billing", .alt_names = "DNS:b.test,URI:spiffe://test/billing,IP:::1,email:b@b.test"}));
  client.sni_name = "localhost";
  EXPECT_EQ(Text(CallOnce(*server, client)), "billing");
  ASSERT_TRUE(IsOk(server->Stop()));
  EXPECT_EQ(hooks, 2);
  EXPECT_EQ(seen.version, "TLSv1.3");
  EXPECT_EQ(seen.server_name, "localhost");
  const PeerIdentity peer = seen.peer.value_or(PeerIdentity());
  EXPECT_EQ(peer.subject, "CN=billing");
  EXPECT_EQ(peer.issuer, "CN=Test CA");
  EXPECT_EQ(peer.dns_names, std::vector<std::string>{"b.test"});
  EXPECT_EQ(peer.uris, std::vector<std::string>{"spiffe://test/billing"});
  EXPECT_EQ(peer.ip_addresses, std::vector<std::string>{"::1"});
  EXPECT_EQ(peer.emails, std::vector<std::string>{"b@b.test"});
  EXPECT_EQ(peer.certificate_pem, ReadFile(client.cert_path));
}

TEST_P(TlsOnModel, StalledAndTrickledHandshakesEndAtTheirDeadline) {
  TlsOptions ssl = authority_.ServerOptions();
  ssl.handshake_timeout = 50ms;
  const auto server = StartServer(Echo(), {.idle_time = 0ms, .ssl = ssl});
  const internal::Descriptor silent = SendTo(*server->address(), "");
  const internal::Descriptor slow = SendTo(*server->address(), std::string_view("\x16\x03\x01\x3f\xff", 5));
  int sent = 0;
  EXPECT_TRUE(Eventually([&] { return ++sent > 16'000 || send(slow.get(), "x", 1, MSG_NOSIGNAL) < 0; }));
  EXPECT_LT(sent, 16'000);
  EXPECT_TRUE(IsClosedByPeer(silent));
}

TEST_P(TlsOnModel, PlaintextGarbageAndVanishingPeersHarmNobodyElse) {
  const Pair pair = StartSecurePair(Echo());
  for (const std::string& bytes : {Request(1, "hi"), std::string("GET / HTTP/1.1\r\n\r\n"), Noise(20'000)}) {
    EXPECT_TRUE(IsClosedByPeer(SendTo(pair.address(), bytes)));
    TlsPeer(pair.address()).Write(Request(1, Noise(500'000)));
    EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
  }
}

TEST_P(TlsOnModel, ErrorsThatAHandlerLeavesInOpenSslsQueueBreakNoConnection) {
  const Pair pair = StartSecurePair(EchoOrHold([](ServerContext& /*context*/) { ERR_raise(ERR_LIB_SSL, 1); }));
  const std::string text = Noise(100'000);
  for (int round = 0; round < 5; ++round) {
    EXPECT_EQ(Text(pair.client.SayHello(Hello("hold"))), "hold");
    EXPECT_TRUE(Text(pair.client.SayHello(Hello(text))) == text);
  }
}

class Tls : public testing::Test {
 protected:
  static std::unique_ptr<App> Start(TlsOptions ssl, std::shared_ptr<Service> service = Echo()) {
    return StartApp(MakeConfig(ModelKind::kFiberV2, {.ssl = std::move(ssl)}), std::move(service));
  }

  // What `openssl s_client` prints for a handshake.
  std::string Probe(App& server, std::string_view flags) const {
    Program client({"/bin/sh", "-c",
                    fmt::format("exec openssl s_client -connect {} -CAfile {} {} </dev/null",
                                server.address()->ToString(), authority_.cert_path(), flags)});
    client.Wait();
    return client.output();
  }

  const Authority authority_;
};

TEST_F(Tls, OnePortServesEveryProtocolWithTheClientsIdentity) {
  TlsOptions ssl = authority_.ServerOptions();
  ssl.mutual_auth = true;
  const auto server =
      Start(ssl, Handle([](ServerContext& context, const HelloRequest&, HelloReply& reply) {
              reply.set_msg(context.peer_identity()->common_name + " " + context.connection().tls()->alpn);
              return Status();
            }));
  const TlsOptions own = authority_.ClientOptions(authority_.Issue({.common_name = "billing"}));
  for (const auto& [protocol, told] :
       {std::pair("trpc", "billing "), {"grpc", "billing h2"}, {"http", "billing http/1.1"}}) {
    const auto client =
        ConnectTo<Greeter>(*server, *server->address(), {.protocol = protocol, .timeout = kPatience, .ssl = own});
    EXPECT_EQ(Text(client.SayHello(Hello(Noise(100'000)))), told);
  }
}

TEST_F(Tls, ClientVerifiesChainDatesAndName) {
  const Authority other("Other CA");
  const auto server = Start(authority_.ServerOptions({.alt_names = "DNS:localhost,DNS:*.shop.test"}));
  const std::string by_name = fmt::format("localhost:{}", server->address()->port());
  TlsOptions ssl = authority_.ClientOptions();
  EXPECT_EQ(Text(CallOnce(*server, by_name, ssl)), "hi");
  EXPECT_TRUE(IsRefused(CallOnce(*server, ssl), R"(IP address mismatch (it is not for "127.0.0.1"))"));
  ssl.sni_name = "a.shop.test";
  EXPECT_EQ(Text(CallOnce(*server, ssl)), "hi");
  ssl.sni_name = "a.b.shop.test";
  EXPECT_TRUE(IsRefused(CallOnce(*server, ssl), "hostname mismatch"));
  EXPECT_TRUE(IsRefused(CallOnce(*server, other.ClientOptions()), "unable to get local issuer certificate"));
  EXPECT_TRUE(IsRefused(CallOnce(*server, {.enable = true}), "unable to get local issuer certificate"));
  EXPECT_EQ(Text(CallOnce(*server, {.enable = true, .insecure = true})), "hi");
  EXPECT_TRUE(IsRefused(CallOnce(*Start(other.ServerOptions({.lifetime = -1h})), other.ClientOptions()), "expired"));
}

TEST_F(Tls, ChainsThroughAnIntermediateVerifyAgainstEitherAuthority) {
  const Authority intermediate("Intermediate", &authority_);
  const auto server = Start(intermediate.ServerOptions());
  EXPECT_EQ(Text(CallOnce(*server, authority_.ClientOptions())), "hi");
  EXPECT_EQ(Text(CallOnce(*server, intermediate.ClientOptions())), "hi");
}

TEST_F(Tls, RefusedClientCertificateFailsCallsAsNotRunInBothVersions) {
  const Authority other("Other CA");
  TlsOptions ssl = authority_.ServerOptions();
  ssl.mutual_auth = true;
  const auto server = Start(ssl);
  for (const char* version : {"TLSv1.2", "TLSv1.3"}) {
    TlsOptions client = authority_.ClientOptions(other.Issue());
    client.protocols = {version};
    for (const size_t size : {1, 3'000'000}) {
      const auto greeter = ConnectTo<Greeter>(*server, *server->address(), {.timeout = kPatience, .ssl = client});
      EXPECT_TRUE(IsRefused(greeter.SayHello(Hello(std::string(size, 'x'))), "unknown ca")) << version << " " << size;
    }
  }
}

TEST_F(Tls, ClientOfAPlainOrSilentServerIsToldWhy) {
  const auto plain = Start({});
  EXPECT_TRUE(IsRefused(CallOnce(*plain, authority_.ClientOptions()), "TLS handshake"));
  RawServer silent;
  silent.Listen();
  const auto client = ConnectTo<Greeter>(
      *plain, silent.address(), {.timeout = kPatience, .connect_timeout = 50ms, .ssl = authority_.ClientOptions()});
  EXPECT_TRUE(IsRefused(client.SayHello(Hello("hi")), "no TLS handshake within connect_timeout"));
}

TEST_F(Tls, RecordsMayArriveByteByByteAndEndWithoutCloseNotify) {
  const auto server = Start(authority_.ServerOptions());
  TlsPeer peer(*server->address());
  for (const char byte : peer.Seal(Request(1, "hi"))) {
    peer.SendRaw({&byte, 1});
    std::this_thread::sleep_for(100us);
  }
  shutdown(peer.descriptor(), SHUT_WR);
  EXPECT_EQ(peer.Next(), "hi");
  EXPECT_EQ(peer.Next(), "close_notify");
}

TEST_F(Tls, AlteredRecordEndsTheConnection) {
  const auto server = Start(authority_.ServerOptions());
  TlsPeer peer(*server->address());
  std::string records = peer.Seal(Request(1, "hi"));
  records[20] = static_cast<char>(~records[20]);
  peer.SendRaw(records);
  EXPECT_THAT(peer.Next(), HasSubstr("bad record mac"));
}

TEST_F(Tls, KeysCanBeUpdatedButNothingIsRenegotiated) {
  const auto server = Start(authority_.ServerOptions());
  TlsPeer current(*server->address());
  ASSERT_EQ(SSL_key_update(current.ssl(), SSL_KEY_UPDATE_REQUESTED), 1);
  current.Write(Request(1, "hi"));
  EXPECT_EQ(current.Next(), "hi");
  const TlsPeer older(*server->address(), TLS1_2_VERSION);
  ASSERT_EQ(SSL_renegotiate(older.ssl()), 1);
  EXPECT_NE(SSL_do_handshake(older.ssl()), 1);
  EXPECT_EQ(internal::TakeOpenSslError(), "no renegotiation");
}

TEST_F(Tls, StopDoesNotWaitForAHandshake) {
  TlsOptions ssl = authority_.ServerOptions();
  ssl.handshake_timeout = 1h;
  const auto server = Start(ssl);
  const internal::Descriptor silent = SendTo(*server->address(), "\x16");
  TlsPeer idle(*server->address());
  idle.Write(Request(1, "hi"));
  ASSERT_EQ(idle.Next(), "hi");
  const TimePoint limit = After(kPatience / 2);
  EXPECT_TRUE(IsOk(server->Stop()));
  EXPECT_FALSE(HasPassed(limit));
  EXPECT_EQ(idle.Next(), "close_notify");
}

TEST_F(Tls, ServerPicksACertificateByNameAndPrefersAnExactOne) {
  TlsOptions ssl = authority_.ServerOptions();
  ssl.sni_certificates = {authority_.Issue({.common_name = "wild", .alt_names = "DNS:*.shop.test"}),
                          authority_.Issue({.common_name = "exact", .alt_names = "DNS:pay.shop.test"})};
  const auto server = Start(ssl);
  for (const auto& [flags, name] : {std::pair("-servername a.shop.test", "wild"),
                                    {"-servername PAY.shop.test -tls1_2", "exact"},
                                    {"-servername else.test", "server"},
                                    {"-noservername", "server"}}) {
    EXPECT_THAT(Probe(*server, flags), testing::ContainsRegex(fmt::format("subject=CN ?= ?{}", name)));
  }
}

TEST_F(Tls, NothingOldAnonymousOrUnencryptedIsSpokenWhateverIsListed) {
  TlsOptions ssl = authority_.ServerOptions();
  ssl.protocols = {"SSLv3", "TLSv1", "TLSv1.1", "tlsv1.2"};
  ssl.ciphers = "ALL:eNULL:@SECLEVEL=0";
  const auto server = Start(ssl);
  EXPECT_THAT(Probe(*server, "-tls1_1 -cipher ALL:@SECLEVEL=0"), HasSubstr("alert protocol version"));
  EXPECT_THAT(Probe(*server, "-tls1_3"), HasSubstr("alert protocol version"));
  EXPECT_THAT(Probe(*server, "-tls1_2 -cipher aNULL:eNULL:@SECLEVEL=0"), HasSubstr("alert handshake failure"));
  EXPECT_THAT(Probe(*server, ""), HasSubstr("New, TLSv1.2"));
}

class NamedProtocol final : public Protocol {
 public:
  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const override {
    return TrpcProtocol().NewServerCodec(options);
  }
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override {
    EXPECT_TRUE(options.secure);
    return TrpcProtocol().NewClientCodec(options);
  }
  std::span<const std::string_view> alpn_names() const override { return names_; }

 private:
  std::array<std::string_view, 2> names_ = {"best", "second"};
};

TEST_F(Tls, AlpnGoesByTheServersOrderAndAClientMayOfferNone) {
  Config config = MakeConfig(ModelKind::kMerge, {.protocol = "named", .ssl = authority_.ServerOptions()});
  config.plugins.AddProtocol("named", std::make_shared<NamedProtocol>());
  const auto server = StartApp(config, Handle([](ServerContext& context, const HelloRequest&, HelloReply& reply) {
                                 reply.set_msg(context.connection().tls()->alpn);
                                 return Status();
                               }));
  const auto client = ConnectTo<Greeter>(
      *server, *server->address(), {.protocol = "named", .timeout = kPatience, .ssl = authority_.ClientOptions()});
  EXPECT_EQ(Text(client.SayHello(Hello(""))), "best");
  EXPECT_EQ(Text(CallOnce(*server, authority_.ClientOptions())), "");
  EXPECT_THAT(Probe(*server, "-alpn second,best"), HasSubstr("ALPN protocol: best"));
  EXPECT_THAT(Probe(*server, "-alpn other"), HasSubstr("no application protocol"));
}

TEST_F(Tls, OpensslsClientMakesACall) {
  const auto server = Start(authority_.ServerOptions());
  Program client({"/bin/sh", "-c",
                  fmt::format("exec openssl s_client -quiet -verify_return_error -connect {} -CAfile {} <{}",
                              server->address()->ToString(), authority_.cert_path(),
                              authority_.folder().Write("request", Request(1, "echo: hi\n")))});
  EXPECT_EQ(client.WaitFor("echo: "), "hi");
}

TEST_F(Tls, OpensslsServerVerifiesOurClientAndReadsItsCall) {
  const CertificateFiles files = authority_.Issue();
  // It stops at the end of its input, which a pipe that it holds open itself never reaches.
  const std::string input = authority_.folder().path() + "/input";
  ASSERT_EQ(mkfifo(input.c_str(), 0600), 0);
  Program server({"/bin/sh", "-c",
                  fmt::format("exec openssl s_server -accept 127.0.0.1:0 -cert {} -key {} -CAfile {} -Verify 1 "
                              "-verify_return_error <>{}",
                              files.cert_path, files.private_key_path, authority_.cert_path(), input)});
  const auto app = *App::Create(MakeConfig(ModelKind::kMerge));
  const auto client = *app->Connect<Greeter>(
      ClientConfig{.target = server.WaitFor("ACCEPT "), .timeout = kPatience, .ssl = authority_.ClientOptions(files)});
  ASSERT_TRUE(IsOk(client.one_way().SayHello(Hello("said: hi\n"))));
  EXPECT_EQ(server.WaitFor("said: "), "hi");
}

TEST_F(Tls, SwappedLinkRenewsTheCertificateAndABadPairKeepsTheOld) {
  const Authority next("Next CA");
  const Authority last("Last CA");
  authority_.Issue();
  next.Issue();
  const std::string whole = ReadFile(last.Issue().cert_path);
  const Folder mount;
  const std::string data = mount.path() + "/..data";
  const auto point_at = [&](const Authority& authority) {
    fs::create_directory_symlink(authority.folder().path(), data + "_tmp");
    fs::rename(data + "_tmp", data);
  };
  point_at(authority_);
  Config config = MakeConfig(ModelKind::kMerge, {.ssl = {.enable = true,
                                                         .cert_path = data + "/server.pem",
                                                         .private_key_path = data + "/server.key",
                                                         .reload_interval = 5ms}});
  const std::string log = mount.path() + "/log";
  config.log.file = FileSinkConfig{.filename = log};
  const auto server = StartApp(config, Echo());
  const auto logged = [&](std::string_view text) {
    return Eventually([&] {
      server->logger().Flush();
      return ReadFile(log).find(text) != std::string::npos;
    });
  };
  const auto early =
      ConnectTo<Greeter>(*server, *server->address(), {.timeout = kPatience, .ssl = authority_.ClientOptions()});
  ASSERT_EQ(Text(early.SayHello(Hello("hi"))), "hi");

  point_at(next);
  EXPECT_TRUE(Eventually([&] { return CallOnce(*server, next.ClientOptions()).ok(); }));
  EXPECT_EQ(Text(early.SayHello(Hello("hi"))), "hi");

  next.folder().Write("server.pem", whole.substr(0, whole.size() / 2));
  EXPECT_TRUE(logged("unfinished certificate"));
  next.folder().Write("server.pem", whole);
  EXPECT_TRUE(logged("does not match"));
  next.Issue({.lifetime = -1h});
  EXPECT_TRUE(logged("has expired"));
  EXPECT_EQ(Text(CallOnce(*server, next.ClientOptions())), "hi");

  point_at(last);
  EXPECT_TRUE(Eventually([&] { return CallOnce(*server, last.ClientOptions()).ok(); }));
}

TEST_F(Tls, AuthoritiesAndClientCertificatesAreReloadedToo) {
  const Authority next("Next CA");
  const Folder files;
  TlsOptions ssl = authority_.ServerOptions();
  ssl.mutual_auth = true;
  ssl.ca_cert_path = files.Write("ca", ReadFile(authority_.cert_path()));
  ssl.reload_interval = 5ms;
  const auto server = Start(ssl, TellCaller());
  const auto install = [&](const CertificateFiles& pair) {
    return files.Write("client", ReadFile(pair.private_key_path) + ReadFile(pair.cert_path));
  };
  const CertificateFiles old = authority_.Issue({.common_name = "old"});
  const std::string both = install(old);
  TlsOptions own = authority_.ClientOptions({both, both});
  own.reload_interval = 5ms;
  // While this lives, clients with the same options use its reading of the files.
  const auto keeper = ConnectTo<Greeter>(*server, *server->address(), {.timeout = kPatience, .ssl = own});
  ASSERT_EQ(Text(keeper.SayHello(Hello(""))), "old");

  files.Write("ca", ReadFile(next.cert_path()));
  EXPECT_TRUE(Eventually([&] { return IsRefused(CallOnce(*server, own), "unknown ca"); }));
  install(next.Issue({.common_name = "new"}));
  EXPECT_TRUE(Eventually([&] { return Text(CallOnce(*server, own)) == "new"; }));
}

TEST_F(Tls, FilesWithCrlfAndAByteOrderMarkLoad) {
  TlsOptions ssl = authority_.ServerOptions();
  for (std::string* path : {&ssl.cert_path, &ssl.private_key_path}) {
    std::string text = "\xEF\xBB\xBF";
    for (const char c : ReadFile(*path)) text += c == '\n' ? "\r\n" : std::string(1, c);
    *path = authority_.folder().Write(fs::path(*path).filename().string() + ".txt", text);
  }
  EXPECT_EQ(Text(CallOnce(*Start(ssl), authority_.ClientOptions())), "hi");
}

TEST_F(Tls, FaultInAnSslBlockNamesItsKeyAndLine) {
  const CertificateFiles good = authority_.Issue();
  const CertificateFiles locked = authority_.Issue({.common_name = "locked", .password = "secret"});
  const std::string other_key = authority_.Issue({.common_name = "other"}).private_key_path;
  const auto check = [](const CertificateFiles& files, std::string_view more = "",
                        std::string_view enable = "enable: true") {
    const std::string text = fmt::format(
        "server:\n  service:\n    - ssl:\n        {}\n        cert_path: {}\n        private_key_path: {}\n        "
        "{}\n",
        enable, files.cert_path, files.private_key_path, more);
    return std::string(ParseConfig(text, "s.yaml").status().message());
  };
  const auto blames = [](int line, const std::string& key, const std::string& cause) {
    return testing::ContainsRegex(fmt::format("^s.yaml:{}: .*{}.*{}", line, key, cause));
  };
  EXPECT_EQ(check(good), "");
  EXPECT_EQ(check({"/missing", "/missing"}, "", "enable: false"), "");
  EXPECT_THAT(check(good, "", ""), testing::ContainsRegex("^s.yaml:[0-9]: .*enable.*is missing"));
  EXPECT_THAT(check({"/missing", good.private_key_path}), blames(5, "cert_path", "No such file"));
  EXPECT_THAT(check({"/dev/zero", good.private_key_path}), blames(5, "cert_path", "not a regular file"));
  EXPECT_THAT(check({other_key, other_key}), blames(5, "cert_path", "holds no certificate"));
  EXPECT_THAT(check({good.cert_path, other_key}), blames(6, "private_key_path", "does not match"));
  EXPECT_THAT(check({good.cert_path, good.cert_path}), blames(6, "private_key_path", "holds no private key"));
  EXPECT_THAT(check(locked), blames(6, "private_key_path", "encrypted"));
  EXPECT_THAT(check(good, "protocols: [TLSv1, TLSv1.1]"), blames(7, "protocols", "nothing below TLS 1.2"));
  EXPECT_THAT(check(good, "protocols: [TLS1.3]"), blames(7, "protocols", "is not TLSv1.2"));
  EXPECT_THAT(check(good, "ciphers: aNULL"), blames(7, "ciphers", "names no TLS 1.2 cipher"));
  EXPECT_THAT(check(good, "dh_param_path: " + other_key), blames(7, "dh_param_path", "holds no DH parameters"));
  EXPECT_THAT(check(good, "sni_certificates: [{cert_path: /missing}]"), blames(7, "cert_path", "No such file"));
  EXPECT_THAT(check(good, "mutual_auth: true"), testing::ContainsRegex("ca_cert_path.*is missing"));
  EXPECT_FALSE(App::Create(MakeConfig(ModelKind::kMerge, {.ssl = {.cert_path = good.cert_path}})).ok());
}

}  // namespace
}  // namespace trpc::test
