#pragma once

// A transparent proxy. It knows no proto, and copies neither bodies nor attachments.

#include <memory>
#include <utility>

#include "trpc/raw_service.h"
#include "trpc/stub.h"

namespace proxy {

inline trpc::Status Forward(const trpc::Stub& backend, trpc::ServerContext& context, const trpc::Buffer& request,
                            trpc::Buffer& reply) {
  trpc::CallOptions options = context.Child();
  options.metadata = context.metadata();  // Child() leaves credentials out, but these are meant for the backend.
  options = context.span().Child(options);
  options.attachment = context.attachment();
  options.content_type = context.format().content_type;
  options.compression = context.format().compression;
  if (context.one_way()) return backend.SendRaw(context.method(), request, options);

  trpc::ReplyExtras extras;
  options.reply_extras = &extras;
  trpc::Result<trpc::Buffer> body = backend.CallRaw(context.method(), request, options);
  context.reply_metadata() = std::move(extras.metadata);
  if (!body.ok()) return body.status();
  context.reply_attachment() = std::move(extras.attachment);
  reply = *std::move(body);
  return {};
}

inline std::unique_ptr<trpc::RawService> NewProxy(const trpc::Stub& backend) {
  auto service = std::make_unique<trpc::RawService>("proxy");
  service->OnAny([backend](trpc::ServerContext& context, const trpc::Buffer& request, trpc::Buffer& reply) {
    return Forward(backend, context, request, reply);
  });
  return service;
}

}  // namespace proxy
