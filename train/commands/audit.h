#pragma once

#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/results/audit.h>

namespace lvzoo {

// What `audit` serializes.
AuditResult run_audit(const Registry& registry, const std::filesystem::path& run, const Options& given,
                      Observer& observer);

}  // namespace lvzoo
