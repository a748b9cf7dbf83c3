#include <lvzoo/train/export/torchscript.h>

std::string lvzoo::export_torchscript(const Run& /*run*/) { throw std::runtime_error("not implemented"); }
