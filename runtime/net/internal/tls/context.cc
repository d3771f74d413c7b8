#include "trpc/runtime/net/internal/tls/context.h"

#include <absl/strings/str_join.h>
#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>

#include "trpc/runtime/net/internal/tls/credentials.h"

namespace trpc::internal {
namespace {

std::vector<std::string> PathsOf(const TlsOptions& options) {
  std::vector<std::string> paths = {options.cert_path, options.private_key_path, options.ca_cert_path,
                                    options.dh_param_path};
  for (const CertificateFiles& files : options.sni_certificates) {
    paths.insert(paths.end(), {files.cert_path, files.private_key_path});
  }
  std::erase(paths, "");
  return paths;
}

TimePoint NextCheck(const TlsOptions& options) {
  return options.reload_interval.count() > 0 ? After(options.reload_interval) : kNever;
}

}  // namespace

std::shared_ptr<const TlsCredentials> TlsContext::credentials() const {
  const std::lock_guard lock(mutex_);
  return credentials_;
}

TlsContext::Stamps TlsContext::ReadStamps() const {
  Stamps stamps;
  for (const std::string& path : PathsOf(setup_.options)) {
    struct stat file{};
    stat(path.c_str(), &file);  // A missing file has a stamp of zeros.
    stamps.push_back({static_cast<int64_t>(file.st_dev), static_cast<int64_t>(file.st_ino), file.st_size,
                      file.st_ctim.tv_sec, file.st_ctim.tv_nsec});
  }
  return stamps;
}

Status TlsContext::Load() {
  loaded_ = seen_ = ReadStamps();
  next_check_ = NextCheck(setup_.options);
  Result<std::shared_ptr<const TlsCredentials>> read = TlsCredentials::Load(setup_);
  if (read.ok()) credentials_ = *read;
  return read.status();
}

void TlsContext::ReloadIfChanged(const Logger& logger) {
  next_check_ = NextCheck(setup_.options);
  // Files are read only once they have rested for an interval, since half of a bundle can look whole.
  const Stamps stamps = ReadStamps();
  if (std::exchange(seen_, stamps) != stamps || stamps == loaded_) return;
  Result<std::shared_ptr<const TlsCredentials>> read = TlsCredentials::Load(setup_);
  if (ReadStamps() != stamps) return;
  const std::string paths = absl::StrJoin(PathsOf(setup_.options), ", ");
  if (const Status status = read.ok() ? (*read)->CheckDates() : read.status(); !status.ok()) {
    // It is tried again each time, as the cause may pass by itself, but is told once.
    if (std::exchange(refused_, stamps) != stamps) {
      logger.Error("TLS keeps its old certificates, and not those now in {}: {}", paths, status.message());
    }
    return;
  }
  loaded_ = stamps;
  {
    const std::lock_guard lock(mutex_);
    credentials_.swap(*read);
  }
  logger.Info("TLS reloaded {}", paths);
}

Result<std::shared_ptr<const TlsContext>> TlsContexts::Open(TlsRole role, const TlsOptions& options,
                                                            std::span<const std::string_view> alpn) {
  if (!options.enabled()) return nullptr;
  TlsSetup setup{.role = role, .options = options, .alpn = std::vector<std::string>(alpn.begin(), alpn.end())};
  const std::lock_guard lock(mutex_);
  std::erase_if(contexts_, [](const auto& known) { return known.expired(); });
  for (const std::weak_ptr<TlsContext>& known : contexts_) {
    if (auto context = known.lock(); context && context->setup() == setup) return context;
  }
  auto context = std::make_shared<TlsContext>(std::move(setup));
  if (Status status = context->Load(); !status.ok()) return status;
  if (const Status status = context->credentials()->CheckDates(); !status.ok()) {
    logger_.Warning("TLS peers will refuse {}: {}", options.cert_path, status.message());
  }
  if (options.insecure) logger_.Warning("a client has \"insecure: true\", and so does not know whom it talks to");
  contexts_.push_back(context);
  added_ = true;
  wake_.notify_one();
  if (!reloader_.joinable()) reloader_ = std::jthread([this](const std::stop_token& stop) { KeepReloading(stop); });
  return context;
}

void TlsContexts::KeepReloading(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "trpc-tls");
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    const std::vector<std::weak_ptr<TlsContext>> contexts = contexts_;
    added_ = false;
    lock.unlock();
    TimePoint next = kNever;
    for (const std::weak_ptr<TlsContext>& known : contexts) {
      const std::shared_ptr<TlsContext> context = known.lock();
      if (!context) continue;
      if (HasPassed(context->next_check_)) context->ReloadIfChanged(logger_);
      next = std::min(next, context->next_check_);
    }
    lock.lock();
    wake_.wait_until(lock, stop, next, [this] { return added_; });
  }
}

}  // namespace trpc::internal
