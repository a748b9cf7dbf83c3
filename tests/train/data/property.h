#pragma once

#include <catch2/catch_test_macros.hpp>
#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

namespace lvzoo::testing {

// Checks a RapidCheck property with a fixed seed, so that a failure repeats.
template <class Property>
void check_property(Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSize = 30;
  rc::detail::TestListenerAdapter silent;
  const std::unordered_map<std::string, rc::detail::Reproduce> no_replays;
  const rc::detail::TestResult result =
      rc::detail::checkTestable(property, rc::detail::TestMetadata{}, parameters, silent, no_replays);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  INFO(report.str());
  CHECK(result.is<rc::detail::SuccessResult>());
}

}  // namespace lvzoo::testing
