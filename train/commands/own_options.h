// The options that belong to one command alone, and the files that its --out names.
#pragma once

#include <lvzoo/train/commands/commands.h>

namespace lvzoo {

std::vector<Option> audit_options();
std::vector<Option> eval_options();
std::vector<Option> export_options();
std::vector<Option> infer_options();
std::vector<Option> predict_options();
std::vector<Option> report_options();
std::vector<Option> sample_options();

// --out of a command that writes one file, with its folder made. Throws an InputError if that would replace one
// unasked.
std::filesystem::path output_file(const Options& given);

// Where an audit's files go. Throws an InputError if --out holds one already.
std::filesystem::path audit_folder(const std::filesystem::path& run, const Options& given);
void write_audit(const AuditResult& result, const std::filesystem::path& folder);

}  // namespace lvzoo
