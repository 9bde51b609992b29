// The models in detectors/ find the red and the blue part of their input: see make.py there.

#include <cmath>

#include "colours.hpp"
#include "dt2/detect/class_names.hpp"
#include "dt2/detect/detector.hpp"
#include "dt2/io/resample.hpp"

namespace lt::test::detectors_suite {

using name_list = std::vector<std::string>;

struct detecting : colours {
  dt2::rgb_image photo = dt2::read_image(sample("plain.png"));

  detecting() { fs::copy(DT2_TEST_FOLDER "/detectors", folder, fs::copy_options::recursive); }

  auto detect(const std::string& model, std::optional<double> threshold = {}, std::size_t most = 80) const {
    return dt2::open_detector(folder / model)->detect(photo, threshold, most);
  }

  std::string cause(const std::string& model) const {
    return refusal([&] { detect(model); });
  }
};

void check(const std::vector<scene::entity>& found, const std::vector<scene::entity>& expected, double pixels = 0) {
  BOOST_REQUIRE(found.size() == expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    const scene::box& a = found[i].bounds;
    const scene::box& b = expected[i].bounds;
    BOOST_TEST(found[i].label == expected[i].label);
    BOOST_TEST(std::abs(found[i].score - expected[i].score) < 1e-5);
    for (const double error : {a.x1 - b.x1, a.y1 - b.y1, a.x2 - b.x2, a.y2 - b.y2})
      BOOST_TEST(std::abs(error) <= pixels);
  }
}

constexpr scene::box red_part{0, 0, 16, 8};
constexpr scene::box blue_part{0, 8, 16, 16};

BOOST_FIXTURE_TEST_SUITE(detectors, detecting)

BOOST_AUTO_TEST_CASE(each_yolo_layout_is_letterboxed_and_suppressed_by_class) {
  put("config.json", R"({"id2label": {"1": "from the config", "0": "red"}})");
  for (const std::string layout : {"columns", "rows", "finished"}) {
    BOOST_TEST_CONTEXT(layout) {
      const std::string model = "yolo-" + layout + ".onnx";
      // The 32 x 16 picture is doubled, and lies 8 pixels down in 64 x 48. Its colours blend along their borders.
      check(detect(model), {{0, red_part, 0.9}, {1, blue_part, 114.0 / 255}, {1, red_part, 0.3}}, 0.5);
      BOOST_TEST(detect(model, 0.1).size() == 4U);
      BOOST_TEST(detect(model, {}, 1).size() == 1U);
      BOOST_TEST(dt2::open_detector(folder / model)->classes().at(1) ==
                 (layout == "finished" ? "from the config" : blue));
    }
  }
  photo = dt2::resample(photo, {160, 480});
  check(detect("yolo-columns.onnx", 0.4), {{0, {0, 0, 80, 240}, 0.9}, {1, {0, 240, 80, 480}, 114.0 / 255}}, 10);
}

BOOST_AUTO_TEST_CASE(detr_is_resized_and_normalised_as_its_config_says) {
  const auto softmax = [](double logit) { return std::exp(logit) / (std::exp(logit) + 2); };
  const double first_value = (1 - 0.4) / 0.25;
  check(detect("detr"), {{0, red_part, softmax(first_value)}, {1, blue_part, softmax(64.0 / 32)}}, 0.5);
  BOOST_TEST(detect("detr/model.onnx", 0).size() == 3U);
  for (const auto& [size, width] : {std::pair{R"({"shortest_edge": 64, "longest_edge": 96})", 96},
                                    {R"({"height": 20, "width": 48})", 48},
                                    {R"(64, "max_size": 80)", 80}}) {
    put("detr/preprocessor_config.json",
        fmt::format(R"({{"do_normalize": false, "rescale_factor": 0.04, "size": {}}})", size));
    check(detect("detr"), {{0, red_part, softmax(10.2)}, {1, blue_part, softmax(width / 32.0)}}, 1);
  }
  put("detr/config.json", R"({"model_type": "rt_detr", "id2label": {"0": "red", "2": "third"}})");
  const auto sigmoid = [](double logit) { return 1 / (1 + std::exp(-logit)); };
  check(detect("detr"), {{0, red_part, sigmoid(10.2)}, {2, red_part, sigmoid(3)}, {1, blue_part, sigmoid(2.5)}}, 1);
}

BOOST_AUTO_TEST_CASE(a_model_that_does_not_fit_names_the_cause) {
  BOOST_TEST(contains(cause("yolo-finished.onnx"), "config.json"));
  put("config.json", R"({"id2label": {"0": "only"}})");
  BOOST_TEST(contains(cause("yolo-finished.onnx"), "the class 1, but there are 1 names"));
  const std::string columns = dt2::read_file(folder / "yolo-columns.onnx");
  const auto changed = [&](std::string_view from, std::string_view to) {
    put("changed.onnx", std::string(columns).replace(columns.rfind(from), from.size(), to));
    return cause("changed.onnx");
  };
  BOOST_TEST(contains(changed("detect", "obb   "), "not detect"));
  BOOST_TEST(contains(changed("1: '", "7: '"), "8 classes need [1, 12, N]"));
  put("cut.onnx", columns.substr(0, 999));
  BOOST_TEST(contains(cause("cut.onnx"), "is not an ONNX model"));
  put("detr/config.json", R"({"id2label": {"0": "only"}})");
  BOOST_TEST(contains(cause("detr"), "logits: has the shape [1, 3, 3]"));
  put("detr/preprocessor_config.json", R"({"size": 1000000})");
  BOOST_TEST(contains(cause("detr"), "preprocessor_config.json: size must be"));
}

BOOST_AUTO_TEST_CASE(class_names_are_read_as_python_prints_them) {
  const std::string text = R"({0: 'a, b', 1: "men's", 3: 'x\'"\\\n\xa0\u200b人', 4: '}'})";
  BOOST_TEST(dt2::parse_class_names(text, "") == (name_list{"a, b", "men's", "2", "x'\"\\\n\u00A0\u200B人", "}"}));
  for (const char* bad : {"", "{}", "['a'", "{0 'a'}", "{999999999999999999999: 'a'}", R"(['\ud800'])", "['\xFF']"}) {
    BOOST_TEST(contains(refusal([&] { dt2::parse_class_names(bad, "place"); }), "place: "));
  }
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    BOOST_CHECK_NO_THROW(refusal([&] { dt2::parse_class_names(damaged(text, seed), ""); }));
  }
}

BOOST_AUTO_TEST_CASE(known_labels_are_kept_and_other_boxes_are_classified) {
  give_model("tiny");
  put("config.json", R"({"id2label": {"0": "red", "1": "yeti"}})");
  const auto found = predict("photo.png --detector yolo-finished.onnx --detector-threshold 0.4").at(0).graph;
  BOOST_REQUIRE(found.entities.size() == 2U);
  BOOST_TEST((names.entities[found.entities[0].label] == "red" && found.entities[0].score == 0.9F));
  BOOST_TEST((names.entities.find("yeti") == scene::unlabelled && found.entities[1].score < 114.0 / 255));
  BOOST_TEST(found.relations.size() == 4U);

  give_model("none");
  put("three.jsonl", training_lines());
  const auto kept = predict("three.jsonl --detector yolo-finished.onnx");
  BOOST_TEST(names.entities[kept.at(2).graph.entities.at(1).label] == "yeti");
  BOOST_TEST(refuses("predict run photo.png --detector detr --out detr/config.json", "overwrite"));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::detectors_suite
