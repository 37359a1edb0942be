#include "client/python/fan_out.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "client/fan_out.h"
#include "client/python/arrays.h"
#include "client/python/gil.h"
#include "client/python/messages.h"

namespace headrace::python {
namespace {

namespace nb = nanobind;

using ProducerHandle = Handle<FanOutProducer>;

double Push(ProducerHandle& producer, const nb::dict& batch, Timeout timeout, bool copy,
            std::string structure) {
  std::vector<Tensor> tensors;
  for (const auto [name, value] : batch) {
    std::string text;
    if (!nb::try_cast(name, text)) {
      Raise("UnsupportedType",
            absl::StrCat("the tensor name ", nb::repr(name).c_str(), " is not a str"));
    }
    tensors.push_back(ToTensor(std::move(text), value));
  }
  const PushOptions options = {DurationOf(timeout), copy, std::move(structure)};
  return absl::ToDoubleSeconds(
      Blocking([&] { return producer->Push(std::exchange(tensors, {}), options); }));
}

auto Timed(absl::Status (FanOutProducer::*method)(absl::Duration)) {
  return [method](ProducerHandle& producer, Timeout timeout) {
    Blocking([&, limit = DurationOf(timeout)] { return (producer.operator->()->*method)(limit); });
  };
}

template <typename Result>
auto Getter(Result (FanOutProducer::*method)() const) {
  return [method](ProducerHandle& producer) { return (producer.operator->()->*method)(); };
}

void BindProducer(nb::module_& module) {
  const auto timeout = nb::arg("timeout").none();
  nb::class_<ProducerHandle>(module, "FanOutProducer")
      .def("push", &Push, nb::arg("batch"), timeout, nb::arg("copy"), nb::arg("structure"))
      .def("flush", Timed(&FanOutProducer::Flush), timeout)
      .def("end_epoch", Timed(&FanOutProducer::EndEpoch), timeout)
      .def("finish", Timed(&FanOutProducer::Finish), timeout)
      .def("abort",
           [](ProducerHandle& producer, const std::string& reason) {
             Blocking([&] { return producer->Abort(reason); });
           })
      .def("detach",
           [](ProducerHandle& producer, const std::string& reason) {
             Blocking([&] { return producer->Detach(reason); });
           })
      .def("id", Getter(&FanOutProducer::id))
      .def("epoch", Getter(&FanOutProducer::epoch))
      .def("accepted", Getter(&FanOutProducer::accepted))
      .def("accepted_in_epoch", Getter(&FanOutProducer::accepted_in_epoch))
      .def("dropped", Getter(&FanOutProducer::dropped))
      .def("round_size", Getter(&FanOutProducer::round_size))
      .def("uses_shared_memory", Getter(&FanOutProducer::uses_shared_memory));
}

FanOut Connect(const std::vector<std::string>& addresses, double wait, double reconnect_timeout,
               const std::array<std::optional<std::string>, 5>& credentials) {
  const ClientOptions options = {.wait = DurationOf(wait),
                                 .reconnect_timeout = DurationOf(reconnect_timeout),
                                 .interrupted = CheckSignals,
                                 .log = LogWarning,
                                 .token = credentials[0],
                                 .ca = credentials[1],
                                 .cert = credentials[2],
                                 .key = credentials[3],
                                 .server_name = credentials[4]};
  return Blocking([&] { return FanOut::Connect(addresses, options); });
}

nb::list CreateChannel(const FanOut& hosts, const std::string& name, uint32_t capacity,
                       uint64_t capacity_bytes, uint32_t producers,
                       const std::vector<std::string>& groups, const std::vector<uint32_t>& ranks,
                       int remainder, bool durable, const std::string& run, uint32_t start_epoch) {
  const ChannelOptions options = {.capacity = capacity,
                                  .capacity_bytes = capacity_bytes,
                                  .producers = producers,
                                  .groups = groups,
                                  .remainder = static_cast<Remainder>(remainder),
                                  .durable = durable,
                                  .run = run,
                                  .start_epoch = start_epoch};
  nb::list channels;
  for (const auto& channel : Blocking([&] { return hosts.CreateChannel(name, options, ranks); })) {
    channels.append(ToDict(channel));
  }
  return channels;
}

}  // namespace

void BindFanOut(nb::module_& module) {
  BindProducer(module);
  nb::class_<FanOut>(module, "FanOut")
      .def_static("connect", &Connect)
      .def("clients", [](const FanOut& hosts) { return hosts.clients(); })
      .def("create_channel", &CreateChannel)
      .def("producer", [](const FanOut& hosts, const std::string& channel, const std::string& id,
                          int transport, double wait) {
        const ProducerOptions options = {id, static_cast<Transport>(transport), DurationOf(wait)};
        return new ProducerHandle(Blocking([&] { return hosts.NewProducer(channel, options); }));
      });
}

}  // namespace headrace::python
