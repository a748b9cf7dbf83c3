#include <lvzoo/train/cli/main.h>

int main(int argc, char** argv) { return lvzoo::main(argc, argv); }
