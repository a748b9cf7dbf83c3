#include <lvzoo/train/store/version.h>

const char* lvzoo::version() { return LVZOO_VERSION; }
