#pragma once

#include <cstddef>
#include <oneapi/dnnl/dnnl.hpp>
#include <type_traits>
#include <unordered_map>

#include "lt/backend/host.hpp"
#include "lt/core/convolution.hpp"
#include "lt/core/gather.hpp"

namespace lt::inline LT_TARGET {

/// An lt::Convolution on oneDNN, for float or bf16 activations.
template <class T>
class onednn_convolution {
 public:
  onednn_convolution(conv_shape shape, conv_options options) : options_(options) {
    const dims filter{shape.filters, shape.input.channels, shape.kernel, shape.kernel};
    // A stride means nothing along a single pixel, and there it makes oneDNN 3.13's bf16 weight gradient wrong.
    const dims strides{std::min(shape.stride, shape.input.height), std::min(shape.stride, shape.input.width)};
    const dims padding{shape.padding(), shape.padding()};
    const desc any_weights(filter, activation, tag::any);
    x_ = describe(shape.input);
    y_ = describe(shape.output());
    master_ = desc(filter, type::f32, tag::hwio);
    if (options.bias) bias_ = dnnl::memory({{shape.filters}, type::f32, tag::a}, engine());

    dnnl::post_ops epilogue;
    if (options.residual) epilogue.append_binary(dnnl::algorithm::binary_add, y_);
    if (options.relu) epilogue.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
    const auto direct = dnnl::algorithm::convolution_direct;
    const auto use = options.backward_weights ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
    const dnnl::convolution_forward::primitive_desc forward(engine(), use, direct, x_, any_weights,
                                                            options.bias ? bias_.get_desc() : desc(), y_, strides,
                                                            padding, padding, attributes(epilogue));
    forward_ = {forward, master_, forward.weights_desc()};

    if (options.backward_data) {
      const dnnl::convolution_backward_data::primitive_desc plan(engine(), direct, x_, any_weights, y_, strides,
                                                                 padding, padding, forward, attributes({}));
      backward_data_ = {plan, master_, plan.weights_desc()};
    }
    if (options.backward_weights) {
      const dnnl::convolution_backward_weights::primitive_desc plan(engine(), direct, x_,
                                                                    desc(filter, type::f32, tag::any), y_, strides,
                                                                    padding, padding, forward, attributes({}));
      backward_weights_ = {plan, plan.diff_weights_desc(), master_};
    }
  }

  void set_weights(const float* weights, const float* bias) {
    forward_.reorder(wrap(master_, weights), forward_.weights);
    if (options_.backward_data) backward_data_.reorder(wrap(master_, weights), backward_data_.weights);
    if (options_.bias) std::copy_n(bias, master_.get_dims()[0], static_cast<float*>(bias_.get_data_handle()));
  }

  void forward(const T* x, const T* residual, T* y) {
    arguments args{{DNNL_ARG_SRC, wrap(x_, x)}, {DNNL_ARG_WEIGHTS, forward_.weights}, {DNNL_ARG_DST, wrap(y_, y)}};
    if (options_.bias) args[DNNL_ARG_BIAS] = bias_;
    if (options_.residual) args[DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1] = wrap(y_, residual);
    forward_.run(std::move(args));
  }

  void backward_data(const T* dy, T* dx) {
    // oneDNN's data gradient takes no post-operations, so a sum goes through spare memory.
    const auto size = static_cast<index_t>(x_.get_size() / sizeof(T));
    thread_local buffer<T> spare;
    if (options_.accumulate && spare.size() < size) spare = buffer<T>(size);
    backward_data_.run({{DNNL_ARG_DIFF_DST, wrap(y_, dy)},
                        {DNNL_ARG_WEIGHTS, backward_data_.weights},
                        {DNNL_ARG_DIFF_SRC, wrap(x_, options_.accumulate ? spare.data() : dx)}});
    if (options_.accumulate) add(vector_view<const T>{spare.data(), size}, vector_view<T>{dx, size});
  }

  void backward_weights(const T* x, const T* dy, float* gradient) {
    backward_weights_.run({{DNNL_ARG_SRC, wrap(x_, x)},
                           {DNNL_ARG_DIFF_DST, wrap(y_, dy)},
                           {DNNL_ARG_DIFF_WEIGHTS, backward_weights_.weights}});
    backward_weights_.reorder(backward_weights_.weights, wrap(master_, gradient));
  }

 private:
  using desc = dnnl::memory::desc;
  using dims = dnnl::memory::dims;
  using tag = dnnl::memory::format_tag;
  using type = dnnl::memory::data_type;
  using arguments = std::unordered_map<int, dnnl::memory>;
  static constexpr type activation = std::is_same_v<T, bf16> ? type::bf16 : type::f32;

  /// One direction, with the weights or their gradient in the layout that it chose.
  struct pass {
    dnnl::primitive primitive;
    desc scratch;
    dnnl::memory weights;
    dnnl::reorder converter;

    pass() = default;
    pass(const dnnl::primitive_desc& plan, const desc& from, const desc& to)
        : primitive(plan),
          scratch(plan.scratchpad_desc()),
          weights(plan.diff_weights_desc(0).is_zero() ? to : from, engine()),
          converter(dnnl::reorder::primitive_desc(engine(), from, engine(), to)) {}

    void reorder(dnnl::memory from, dnnl::memory to) const { converter.execute(stream(), from, to); }

    void run(arguments args) const {
      thread_local buffer<char> memory;  // One for all layers.
      const auto bytes = static_cast<index_t>(scratch.get_size());
      if (memory.size() < bytes) memory = buffer<char>(bytes);
      args[DNNL_ARG_SCRATCHPAD] = wrap(scratch, memory.data());
      primitive.execute(stream(), args);
      stream().wait();
    }
  };

  static const dnnl::engine& engine() {
    static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
    return cpu;
  }

  static dnnl::stream& stream() {
    thread_local dnnl::stream own(engine());
    return own;
  }

  static dnnl::primitive_attr attributes(const dnnl::post_ops& after) {
    dnnl::primitive_attr result;
    result.set_post_ops(after);
    result.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    result.set_deterministic(true);
    return result;
  }

  static desc describe(image_shape s) { return {{s.batch, s.channels, s.height, s.width}, activation, tag::nhwc}; }
  static dnnl::memory wrap(const desc& layout, const void* data) { return {layout, engine(), const_cast<void*>(data)}; }

  conv_options options_;
  desc x_, y_, master_;
  dnnl::memory bias_;
  pass forward_, backward_data_, backward_weights_;
};

/// The host backend with oneDNN's convolutions. Link lt::onednn.
struct onednn : host {
  template <class T>
    requires std::is_same_v<T, float> || std::is_same_v<T, bf16>
  using convolution = onednn_convolution<T>;

  /// Whether this CPU multiplies bf16 in hardware, forward and backward.
  static bool has_bf16() {
    constexpr auto needed = static_cast<unsigned>(dnnl::cpu_isa::avx512_core_bf16);
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
  }
};

}  // namespace lt::inline LT_TARGET
