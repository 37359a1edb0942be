// Pushes two epochs of ramps: cpp_producer HOST:PORT CHANNEL

#include <iostream>
#include <numeric>
#include <vector>

#include "client/client.h"

namespace {

absl::Status Produce(const std::string& address, const std::string& channel) {
  using headrace::DType;
  using headrace::Tensor;

  HEADRACE_ASSIGN_OR_RETURN(const auto client, headrace::Client::Connect(address));
  HEADRACE_RETURN_IF_ERROR(client.CreateChannel(channel).status());
  HEADRACE_ASSIGN_OR_RETURN(auto producer, client.NewProducer(channel));

  std::vector<float> image(size_t{3} * 224 * 224);
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (int64_t step = 0; step < 20; ++step) {
      std::iota(image.begin(), image.end(), static_cast<float>(step));
      const int64_t label[] = {step};
      HEADRACE_RETURN_IF_ERROR(
          producer
              .Push({Tensor::Borrow("image", DType::kFloat32, {3, 224, 224}, image),
                     Tensor::Borrow("label", DType::kInt64, {}, label)})
              .status());
    }
    HEADRACE_RETURN_IF_ERROR(producer.EndEpoch());
  }
  return producer.Finish();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: cpp_producer HOST:PORT CHANNEL\n";
    return 2;
  }
  const absl::Status status = Produce(argv[1], argv[2]);
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
