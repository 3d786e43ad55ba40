#include "analyzer/model/sites/packages.hpp"

#include <algorithm>

#include "analyzer/base/function_names.hpp"
#include "analyzer/model/sites/julia.hpp"

namespace memtoll::sites {
namespace {

// torch.profiler strips the folders of sys.path from its paths, so there only the name tells a package from the user's
// own folder. Names that users often give to their folders, such as "datasets", are left out.
constexpr std::string_view kKnownPackages =
    " accelerate apex bitsandbytes botorch colossalai composer cuda cupy cupy_backends cupyx deepspeed detectron2 dgl"
    " diffusers e3nn einops fairscale fairseq fastai fbgemm_gpu flash_attn flashinfer gpytorch gymnasium"
    " huggingface_hub ignite IPython ipykernel keras kornia liger_kernel lightning lightning_fabric"
    " lightning_utilities linear_operator mmcv mmdet mmengine monai numba numba_cuda numpy nvidia nvtx open_clip"
    " optimum pandas peft PIL pyro pytorch_lightning ray safetensors scipy sentence_transformers sglang sklearn"
    " stable_baselines3 tensordict timm tokenizers torch torch_cluster torch_geometric torch_scatter torch_sparse"
    " torchao torchaudio torchdata torchdiffeq torchmetrics torchrec torchrl torchtext torchtune torchvision tqdm"
    " transformer_engine transformers triton trl ultralytics vllm wandb xformers ";

constexpr std::string_view kStandardModules =
    " _collections_abc.py abc.py asyncio collections concurrent contextlib.py copy.py dataclasses.py enum.py"
    " functools.py importlib inspect.py json logging multiprocessing pickle.py queue.py runpy.py selectors.py"
    " threading.py typing.py unittest warnings.py weakref.py ";

bool starts_with_one_of(std::string_view path, std::string_view names) {
  const std::string_view first = path.substr(0, path.find('/'));
  return !first.empty() && !contains(first, " ") && contains(names, ' ' + std::string(first) + ' ');
}

}  // namespace

std::string with_slashes(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return path;
}

std::string_view package_path(std::string_view path) {
  for (const std::string_view folder : {"site-packages/", "dist-packages/"}) {
    if (const std::size_t at = path.rfind(folder); at != std::string_view::npos) return path.substr(at + folder.size());
  }
  if (const std::size_t at = path.rfind("/pytorch/torch/"); at != std::string_view::npos) {  // Built from source.
    return path.substr(path.find('/', at + 1) + 1);
  }
  return contains(path, "/") && starts_with_one_of(path, kKnownPackages) ? path : "";
}

bool in_standard_library(std::string_view path) {
  return contains_any(path, {"/lib/python3", "/lib64/python3"}) || starts_with_one_of(path, kStandardModules);
}

bool only_runs_the_program(std::string_view path) {
  const std::string_view folder = path.substr(0, path.rfind('/') + 1);
  const bool own = folder.ends_with("/memtoll/") && path.substr(folder.size()).starts_with('_');  // Installed or not.
  return own || starts_with_any(package_path(path), {"_pytest/", "pytest/", "pluggy/", "xdist/", "execnet/", "IPython/",
                                                     "ipykernel", "traitlets/", "tornado/"});
}

bool is_plumbing(const Frame& frame) {
  if (frame.language == Language::julia) return julia_owner(frame) == Owner::framework;
  const std::string file = with_slashes(frame.file);
  if (only_runs_the_program(file)) return true;
  std::string_view path = package_path(file);
  if (!path.starts_with("torch/")) {
    // The array libraries and what lies beneath them do in Python what PyTorch does in C++.
    return starts_with_any(path, {"cuda/", "cupy/", "cupy_backends/", "jax/", "jaxlib/", "numba/", "numba_cuda/",
                                  "numpy/", "nvtx/", "triton/", "lightning_utilities/", "tqdm/", "wrapt/"});
  }
  path.remove_prefix(path.find('/') + 1);
  // Most layers only call an operation. These few also read values back themselves.
  if (path.starts_with("nn/modules/")) return !contains_any(path, {"adaptive", "batchnorm", "rnn", "transformer"});
  return starts_with_any(
      path, {"__init__.py",  "_compile.py", "_dynamo/eval_frame.py", "_jit_internal.py", "_library/",
             "_ops.py",      "_tensor.py",  "_tensor_str.py",        "_utils.py",        "amp/autocast_mode.py",
             "autograd/",    "cuda/",       "accelerator/",          "functional.py",    "nn/functional.py",
             "overrides.py", "storage.py",  "utils/_contextlib.py",  "utils/_device.py", "utils/_pytree.py"});
}

}  // namespace memtoll::sites
