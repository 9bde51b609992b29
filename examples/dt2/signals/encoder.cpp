#include "dt2/signals/encoder.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace dt2::signals {
namespace {

/// Enough for matrix products to run at full speed, with logits of tens of megabytes.
constexpr std::size_t batch_tokens = 384;

}  // namespace

onnx::named_tensors text_inputs(const onnx::session& model, std::span<const tokens> sequences) {
  const onnx::shape extents{std::ssize(sequences), std::ssize(sequences.front())};
  tokens ids;
  tokens positions;
  for (const tokens& sequence : sequences) {
    ids.insert(ids.end(), sequence.begin(), sequence.end());
    for (token at = 0; at < extents[1]; ++at) positions.push_back(at);
  }
  onnx::tensor no = onnx::make_tensor<std::uint8_t>({0}, {1});
  no.type = onnx::element_type::boolean;
  onnx::named_tensors inputs{{"input_ids", onnx::make_tensor(ids, extents)},
                             {"position_ids", onnx::make_tensor(positions, extents)},
                             {"attention_mask", onnx::make_tensor(tokens(ids.size(), 1), extents)},
                             {"token_type_ids", onnx::make_tensor(tokens(ids.size(), 0), extents)},
                             {"use_cache_branch", no}};
  for (const onnx::port& port : model.inputs()) {
    if (port.name.starts_with("past_key_values.") && port.extents.size() == 4) {
      inputs[port.name] = onnx::make_tensor<float>({}, {extents[0], port.extents[1], 0, port.extents[3]});
    }
  }
  return inputs;
}

void for_each_batch(const onnx::session& model, std::span<const tokens> sequences,
                    const std::function<void(std::span<const std::size_t>, onnx::named_tensors)>& visit) {
  std::map<std::size_t, std::vector<std::size_t>> by_length;
  for (std::size_t i = 0; i < sequences.size(); ++i) by_length[sequences[i].size()].push_back(i);
  for (const auto& [length, members] : by_length) {
    const std::size_t batches = std::min(members.size(), members.size() * length / batch_tokens + 1);
    for (std::size_t b = 0; b < batches; ++b) {
      const std::size_t first = members.size() * b / batches;
      const auto batch = std::span(members).subspan(first, members.size() * (b + 1) / batches - first);
      std::vector<tokens> rows;
      for (const std::size_t i : batch) rows.push_back(sequences[i]);
      visit(batch, text_inputs(model, rows));
    }
  }
}

std::vector<std::vector<float>> pooled(const onnx::tensor& output, std::size_t count, bool first_token) {
  onnx::shape expected(std::clamp<std::size_t>(output.extents.size(), 2, 4), -1);
  expected[0] = static_cast<std::int64_t>(count);
  output.require_shape(expected);
  if (output.size == 0) reject(output.origin, "is empty");
  const bool of_tokens = expected.size() == 3;
  const std::size_t width = output.extents[of_tokens ? 2 : 1];
  const std::size_t places = output.size / count / width;

  std::vector<std::vector<float>> embeddings;
  for (std::size_t row = 0; row < count; ++row) {
    const auto values = output.values<float>().subspan(row * places * width);
    std::vector<double> sum(width);
    for (std::size_t place = 0; place < (of_tokens && first_token ? 1 : places); ++place) {
      for (std::size_t c = 0; c < width; ++c) sum[c] += values[of_tokens ? place * width + c : c * places + place];
    }
    const double length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 0.0));
    if (!std::isfinite(length)) reject(output.origin, "holds a value that is not finite");
    for (double& value : sum) value /= length > 0 ? length : 1;
    embeddings.emplace_back(sum.begin(), sum.end());
  }
  return embeddings;
}

}  // namespace dt2::signals
