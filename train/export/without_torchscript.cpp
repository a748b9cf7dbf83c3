// Built in place of this folder's other sources where LibTorch has no TorchScript.
#include <lvzoo/core/error.h>
#include <lvzoo/train/export/torchscript.h>

namespace lvzoo {

std::string export_torchscript(const Run& /*run*/) {
  throw InputError("this lvzoo was built without TorchScript; the run's weights are in its model.safetensors");
}

}  // namespace lvzoo
