// Lists of declared options, and the values that belong to them.
#pragma once

#include <lvzoo/core/options.h>

namespace lvzoo {

std::vector<Option> joined(std::initializer_list<std::vector<Option>> groups);
// The declaration of `name`, or null.
const Option* find_option(const std::vector<Option>& declared, const std::string& name);
// Those of `values` that are declared.
Options only(const Options& values, const std::vector<Option>& declared);
// Every declared option, from `values` where it is there, checked.
Options completed(const Options& values, const std::vector<Option>& declared);

// Whether two values of an option are the same text or the same number, as 1e-3 and 0.001 are.
bool same_value(const std::string& a, const std::string& b);

constexpr const char* kAuto = "auto";
// The same option, which may also be "auto".
Option or_auto(Option option);
Option with_fallback(Option option, std::string fallback);

}  // namespace lvzoo
