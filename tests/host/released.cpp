#include <boost/test/unit_test.hpp>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "lt/backend/host.hpp"
#include "lt/train/save.hpp"
#include "support/values.hpp"

namespace lt::test::released_suite {

const std::string folder = LT_RELEASED_FOLDER;

BOOST_AUTO_TEST_SUITE(released)

BOOST_AUTO_TEST_CASE(a_classifier_saved_by_0_1_0_gives_its_old_results) {
  std::stringstream saved;
  saved << std::ifstream(folder + "/classifier.txt").rdbuf();
  const auto classifier = load_classifier(saved);
  BOOST_TEST_REQUIRE((classifier.features() == 3 && classifier.classes() == 4));

  std::ifstream results(folder + "/classifier-results.txt");
  std::vector<float> x(3);
  std::vector<float> p(4);
  int rows = 0;
  for (label_t label = 0; results >> x[0] >> x[1] >> x[2] >> label >> p[0] >> p[1] >> p[2] >> p[3]; ++rows) {
    BOOST_TEST(classifier.predict(x)[0] == label);
    BOOST_TEST(all_close(to_host(classifier.probabilities(x)), p, 1e-5));
  }
  BOOST_TEST(rows == 12);

  std::ostringstream again;
  save(classifier, again);
  BOOST_TEST(again.str() == saved.str());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace lt::test::released_suite
