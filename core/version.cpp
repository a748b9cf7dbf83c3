#include <lvzoo/core/version.h>

const char* lvzoo::version() { return LVZOO_VERSION; }
