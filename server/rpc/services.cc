#include "server/rpc/services.h"

#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/support/method_handler.h>

#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/rpc/grpc_status.h"
#include "core/wire/methods.h"

namespace headrace::server {

// Adds methods as generated code does.
class Services::Service final : public grpc::Service {
 public:
  using grpc::Service::MarkMethodRaw;
  using grpc::Service::RequestAsyncBidiStreaming;

  void Add(const Rpc& rpc, grpc::internal::MethodHandler* handler) {
    AddMethod(new grpc::internal::RpcServiceMethod(paths_.emplace_back(PathOf(rpc.method)).c_str(),
                                                   grpc::internal::RpcMethod::BIDI_STREAMING,
                                                   handler));
  }

 private:
  std::deque<std::string> paths_;
};

Services::Services(const Api& api, Access access, const CallObserver& observer, Watchdog& watchdog,
                   int max_streams)
    : api_(api),
      access_(std::move(access)),
      observer_(observer),
      watchdog_(watchdog),
      streams_(max_streams,
               "producers, consumers and ranks (--max_streams, and one for each MiB of "
               "--memory_limit)") {
  for (const google::protobuf::ServiceDescriptor* descriptor : ServedServices()) {
    Service& service = *services_.emplace_back(std::make_unique<Service>());
    for (int i = 0; i < descriptor->method_count(); ++i)
      Add(service, RpcFor(*descriptor->method(i)));
  }
}

Services::~Services() = default;

void Services::RegisterWith(grpc::ServerBuilder& builder) {
  for (const auto& service : services_) builder.RegisterService(service.get());
}

void Services::Add(Service& service, const Rpc& rpc) {
  CallLimit& limit =
      rpc.quota ? limits_.try_emplace(rpc.quota, rpc.quota->limit, rpc.quota->kind).first->second
                : streams_;
  const Gatekeeper::Gate& gate =
      gates_.emplace_back(rpc, rpc.needs_token ? access_ : anyone_, limit, observer_);
  if (const auto* start = std::get_if<Rpc::Looped>(&rpc.handler)) {
    const int index = rpc.method.index();
    service.Add(rpc, nullptr);
    service.MarkMethodRaw(index);
    const auto request = [&service, index](auto* context, auto* stream, auto* queue, void* tag) {
      service.RequestAsyncBidiStreaming(index, context, stream, queue, queue, tag);
    };
    stream_methods_.push_back({&gate, request, std::bind_front(*start, std::cref(api_))});
    return;
  }
  const auto serve = [&gate](Services* self, auto* context, auto* stream) {
    return self->Serve(gate, *context, *stream);
  };
  service.Add(
      rpc, new grpc::internal::BidiStreamingHandler<Services, grpc::ByteBuffer, grpc::ByteBuffer>(
               serve, this));
}

grpc::Status Services::Serve(const Gatekeeper::Gate& gate, grpc::ServerContext& context,
                             BlockingCall::Stream& stream) {
  Gatekeeper gatekeeper(gate);
  BlockingCall call(context, stream, gatekeeper, watchdog_, stopping_);
  const auto serve = [&]() -> absl::Status {
    HEADRACE_RETURN_IF_ERROR(gatekeeper.Admit(context));
    if (const auto* converse = std::get_if<Rpc::Blocking>(&gate.rpc.handler))
      return (*converse)(api_.features, call);
    const auto request = NewMessage(*gate.rpc.method.input_type());
    const auto response = NewMessage(*gate.rpc.method.output_type());
    if (!call.Read(*request)) return call.failure();
    const auto answer = [&] { return api_.Call(gatekeeper.caller(), *request, *response); };
    const absl::string_view id = MetadataOf(context, kRequestIdMetadata);
    if (id.empty() || !gate.rpc.Changes(*request)) {
      HEADRACE_RETURN_IF_ERROR(answer());
    } else {
      uint32_t age_ms = 0;
      std::ignore = absl::SimpleAtoi(MetadataOf(context, kRequestAgeMetadata), &age_ms);
      const std::string key =
          absl::StrCat(gatekeeper.caller().name, " ", gate.rpc.method.name(), " ", id);
      HEADRACE_RETURN_IF_ERROR(
          recent_.Once(key, std::chrono::milliseconds(age_ms), *response, answer));
    }
    call.WriteLast(*response);
    return absl::OkStatus();
  };
  const absl::Status status = serve();
  return gatekeeper.End(context, call.failure().ok() ? status : call.failure());
}

}  // namespace headrace::server
