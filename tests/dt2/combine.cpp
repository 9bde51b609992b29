#include <numeric>

#include "dt2/io/npy.hpp"
#include "dt2/io/votes.hpp"
#include "dt2/support.hpp"
#include "lt/weak/majority.hpp"
#include "support/data.hpp"

namespace lt::test::combine_suite {

using labels = std::vector<label_t>;

fs::path saved_by_numpy(const std::string& name) { return fs::path(DT2_TEST_FOLDER) / "npy" / (name + ".npy"); }

std::string with_header(const std::string& header, const std::string& values) {
  return std::string("\x93NUMPY\x01") + '\0' + static_cast<char>(header.size()) + '\0' + header + values;
}

struct combining : scratch {
  void put_labels(const std::string& name, const std::vector<index_t>& shape, const labels& values) const {
    dt2::write_npy(folder / name, shape, values);
  }

  weak::soft_labels combined(const std::string& arguments) const {
    succeed("combine --out out.npy " + arguments);
    const auto [shape, values] = dt2::npy_reader(folder / "out.npy").floats();
    weak::soft_labels result(shape.at(0), shape.at(1));
    if (!values.empty()) std::ranges::copy(values, result[0].data());
    return result;
  }

  boost::test_tools::predicate_result refused(const std::string& arguments, std::string_view cause) const {
    const outcome result = run_dt2("combine " + arguments);
    BOOST_TEST(result.status == 2, arguments);
    return contains(result.err, cause);
  }
};

BOOST_FIXTURE_TEST_SUITE(combine, combining)

BOOST_AUTO_TEST_CASE(npy_files_are_read_and_written_as_numpy_does) {
  const labels votes{0, -1, 2, 1, 1, -1};
  for (const char* name : {"int8", "int16-big", "int32", "int64-fortran", "float16", "float64-big", "version-3"}) {
    const auto [shape, values] = dt2::npy_reader(saved_by_numpy(name)).labels();
    BOOST_TEST((shape == std::vector<index_t>{2, 3} && values == votes), name);
  }
  std::vector<float> cube(24);
  std::iota(cube.begin(), cube.end(), 0.0F);
  BOOST_TEST(dt2::npy_reader(saved_by_numpy("cube-uint32-fortran")).floats().values == cube);
  dt2::write_npy(folder / "cube.npy", {2, 3, 4}, cube);
  BOOST_TEST(dt2::read_file(folder / "cube.npy") == dt2::read_file(saved_by_numpy("cube-float32")));
  put_labels("votes.npy", {2, 3}, votes);
  BOOST_TEST(dt2::read_file(folder / "votes.npy") == dt2::read_file(saved_by_numpy("int32")));
}

BOOST_AUTO_TEST_CASE(damaged_files_are_refused_with_the_cause) {
  const auto file = [](const std::string& type, const std::string& shape, const std::string& values) {
    return with_header("{'descr': " + type + ", 'fortran_order': False, 'shape': " + shape + "}", values);
  };
  const std::string half("\0\0\0\0\0\0\0\x3f", 8);
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"0,1\n1,1\n0,0\n", "not a .npy"},
           {"PK\x03\x04 and so on", ".npz"},
           {file("'|O'", "(1, 1)", "x"), "dtype is"},
           {file("[('a', '<i4')]", "(1,)", "1234"), "named fields"},
           {file("'<f4'", "(1, 2)", half), "[0, 1] is 0.5"},
           {file("'|i1'", "(1, 1)", "\xfe"), "is -2"},
           {file("'|i1'", "(1, 2)", "\x01"), "but fewer"},
           {file("'|i1'", "(1, 1)", "\x01\x01"), "but more"},
           {file("'|i1'", "(999999999999, 99)", ""), "but fewer"},
           {file("'<i8'", "(9999999999999, 9999999999)", ""), "damaged"},
           {file("'<f4'", "(999999999999, 0, 2)", ""), "0 functions"},
           {file("'<f4'", "(999999999999, 2, 0)", ""), "classes"},
           {file("'|i1'", "()", "\x01"), "0 axes"},
           {dt2::read_file(saved_by_numpy("uint8-wrapped")), "unsigned"}}) {
    const fs::path path = put("bad.npy", bytes);
    BOOST_TEST(contains(refusal([&] { dt2::read_votes(path); }), cause));
  }
  for (std::uint64_t seed = 0; seed < 1000; ++seed) {
    const fs::path path =
        put("bad.npy", damaged(dt2::read_file(saved_by_numpy(seed % 2 ? "int8" : "cube-float32")), seed));
    BOOST_CHECK_NO_THROW(refusal([&] { dt2::read_votes(path); }));
  }
}

BOOST_AUTO_TEST_CASE(every_model_labels_rows_and_leaves_zeros_where_none_voted) {
  put_labels("votes.npy", {4, 3}, {1, 1, -1, /**/ 0, -1, 0, /**/ -1, -1, -1, /**/ 1, 1, 0});
  for (const std::string model : {"default", "factor-graph", "majority"}) {
    const auto result = combined("votes.npy --classes 4 --model " + model);
    BOOST_TEST(result.classes() == 4);
    BOOST_TEST(result.labels() == (labels{1, 0, weak::abstain, 1}));
  }
  BOOST_TEST(combined("--prior 5,3,2 votes.npy").classes() == 3);

  put_labels("known.npy", {4}, {-1, 1, -1, 1});
  BOOST_TEST(combined("votes.npy --known known.npy")[1][1] == 1);
  BOOST_TEST(contains(succeed("combine votes.npy --out out.npy --known known.npy --model majority"),
                      "0         0 1                75.0       75.0       25.0       50.0      100.0\n"));
  BOOST_TEST(succeed("combine votes.npy --out /dev/stdout --model majority").size() == 128 + 4 * 2 * 4);
  put_labels("empty.npy", {0, 3}, {});
  BOOST_TEST(combined("empty.npy").rows() == 0);
}

BOOST_AUTO_TEST_CASE(three_axes_are_probabilities) {
  dt2::write_npy(folder / "soft.npy", {3, 2, 2},
                 std::vector{0.4F, 0.6F, 0.99F, 0.01F, /**/ 0.01F, 0.99F, 0.6F, 0.4F, /**/ 0.0F, 0.0F, 0.45F, 0.55F});
  BOOST_TEST(combined("soft.npy").labels() == (labels{0, 1, 1}));
  BOOST_TEST(combined("soft.npy --confidence 0.7").labels() == (labels{0, 1, weak::abstain}));
  BOOST_TEST(refused("soft.npy --out out.npy --classes 3", "2 classes"));
}

BOOST_AUTO_TEST_CASE(bad_requests_lose_nothing) {
  put_labels("votes.npy", {2, 2}, {0, 2, 1, 1});
  put_labels("known.npy", {2}, {0, 3});
  put("out.npy", "kept");
  BOOST_TEST(refused("votes.npy --out ./votes.npy", "overwrite"));
  BOOST_TEST(refused("votes.npy --out out.npy --classes 2", "votes.npy: function 1 votes 2 on row 0"));
  BOOST_TEST(refused("votes.npy --out out.npy --classes 3 --prior 1,1", "--prior"));
  BOOST_TEST(refused("votes.npy --out out.npy --prior 0,0,0", "prior"));
  BOOST_TEST(refused("votes.npy --out out.npy --known known.npy", "known.npy: row 1"));
  BOOST_TEST(refused("votes.npy --out out.npy --known votes.npy", "one label for each"));
  BOOST_TEST(refused("votes.npy --out out.npy --confidence 0.5", "needs probabilities"));
  BOOST_TEST(refused("votes.npy --out out.npy --classes 60000", "limit"));
  BOOST_TEST(dt2::read_file(folder / "out.npy") == "kept");
}

BOOST_AUTO_TEST_CASE(one_default_serves_six_real_sets, *needs_data("votes")) {
  double mean = 0;
  for (const char* name : {"trec", "domainnet", "youtube", "dog", "web", "ms"}) {
    const fs::path votes = data_path("votes") / name / "votes.npy";
    const labels truth = dt2::npy_reader(votes.parent_path() / "truth.npy").labels().values;
    const double accuracy = 100 * combined("'" + votes.string() + "'").accuracy(truth);
    BOOST_TEST_MESSAGE(name << ' ' << accuracy);
    BOOST_TEST(accuracy >= 100 * weak::majority_vote(dt2::read_votes(votes)).accuracy(truth) - 1.5, name);
    mean += accuracy / 6;
  }
  BOOST_TEST(mean >= 76);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::combine_suite
