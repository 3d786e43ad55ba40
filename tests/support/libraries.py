"""Frames of PyTorch and of installed packages, for the `under=` of a made-up capture."""

PACKAGES = "/venv/lib/python3.12/site-packages"


def torch(binding, *operators):
    """The native frames of a tensor's method, and of the operators that it runs, outermost first."""
    names = [f"torch::autograd::THPVariable_{binding}()", *(f"at::_ops::{name}::call()" for name in operators)]
    return [("native", name, f"{PACKAGES}/torch/lib/libtorch_cpu.so") for name in reversed(names)]


def package(path, function, line=1, root=PACKAGES):
    return [("python", function, f"{root}/{path}", line)]


ITEM = torch("item", "item", "_local_scalar_dense")
BOOL = torch("is_nonzero", "is_nonzero", "item", "_local_scalar_dense")
TO = torch("to", "to_dtype_layout", "_to_copy", "copy_")
