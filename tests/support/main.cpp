#define BOOST_TEST_MODULE lt
#include <boost/test/unit_test.hpp>
