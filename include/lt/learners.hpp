#pragma once

// Five small classifiers that learn from a few labelled rows and serve as labelling functions.

#include "lt/weak/learners/learner.hpp"
#include "lt/weak/learners/logistic.hpp"
#include "lt/weak/learners/naive_bayes.hpp"
#include "lt/weak/learners/neighbours.hpp"
#include "lt/weak/learners/svm.hpp"
#include "lt/weak/learners/tree.hpp"
