#pragma once

#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/results/audit.h>

namespace lvzoo {

// The options of `audit` that are its own.
std::vector<Option> audit_options();

// What `audit` serializes.
AuditResult run_audit(const Registry& registry, const std::filesystem::path& run, const Options& given,
                      Observer& observer);

}  // namespace lvzoo
