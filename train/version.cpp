#include <lvzoo/train/version.h>

const char* lvzoo::version() { return LVZOO_VERSION; }
