"""A CUDA device for a machine without one: the CPU's arithmetic under CUDA's rules of placement.

A tensor is on the pretend GPU if its storage carries a mark, so its views are too. Mixing such a tensor with another,
or handing it to NumPy, raises as it would on CUDA. Nothing here can show a real kernel's rounding, memory or speed,
and Python code inside a backward pass goes unchecked.
"""

from contextlib import ExitStack, contextmanager
from functools import partial
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
PLACEMENT = {"device": GPU, "is_cuda": True, "is_cpu": False}
NO_COMPUTATION = {"__set__", "_parse_to", "device"}
MAY_MIX_DEVICES = {"copy_", "expand_as", "view_as", "_has_compatible_shallow_copy_type"}
FLOATING_POINT_ONLY = {"matmul", "__matmul__", "mm", "bmm", "linear", "einsum"}


def tensors_in(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        return tensors_in(list(value.values()))
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def storage_of(tensor):
    return (tensor._values() if tensor.is_sparse else tensor).untyped_storage()


def is_on_gpu(value):
    return isinstance(value, Tensor) and hasattr(storage_of(value), "is_on_pretend_gpu")


def placed(value, on_gpu):
    if on_gpu:
        for tensor in tensors_in(value):
            storage_of(tensor).is_on_pretend_gpu = True
    return value


def move(tensor, to_gpu, dtype=None, copy=False):
    return placed(tensor.to(dtype or tensor.dtype, copy=copy or to_gpu != is_on_gpu(tensor)), to_gpu)


def move_as_told(tensor, *arguments, copy=False, **options):
    """`Tensor.to`, in any of its forms."""
    if arguments and isinstance(arguments[0], Tensor):
        return move(tensor, is_on_gpu(arguments[0]), arguments[0].dtype, copy)
    device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
    return move(tensor, is_on_gpu(tensor) if device is None else device.type == "cuda", dtype, copy)


def create(function, arguments, options):
    """A call that names its device."""
    device = torch.device(options["device"])
    if device.type != "cuda":
        result = function(*arguments, **options)
        return result.clone() if is_on_gpu(result) else result
    if options.get("generator") is not None:
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    result = function(*arguments, **options | {"device": "cpu"})
    if function is torch.as_tensor and not is_on_gpu(result):
        result = result.clone()  # it shares its argument's memory
    return placed(result, True)


def check_operands(name, arguments, options):
    """Raise where CUDA would, for a call in which some tensor is on the GPU."""
    operands = tensors_in((arguments, options))
    if name in ("numpy", "__array__") and not options.get("force"):
        raise TypeError("can't convert cuda:0 device type tensor to numpy")
    if name in FLOATING_POINT_ONLY and not all(tensor.is_floating_point() for tensor in operands):
        raise RuntimeError(f"{name} is not implemented on CUDA for integers")
    if name in ("__getitem__", "__setitem__") and is_on_gpu(arguments[0]):
        # Indices may be anywhere, and assigning to a slice is a copy.
        operands = tensors_in(arguments[2:]) if tensors_in(arguments[1]) else []
    if name not in MAY_MIX_DEVICES and any(tensor.ndim and not is_on_gpu(tensor) for tensor in operands):
        raise RuntimeError(f"{name}: Expected all tensors to be on the same device, but found cuda:0 and cpu")


class PretendGpu(TorchFunctionMode):
    """`n_calls` counts the operations that ran on the GPU."""

    def __init__(self):
        super().__init__()
        self.n_calls = 0

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        name = getattr(function, "__name__", "")
        if name in NO_COMPUTATION:
            return function(*arguments, **options)
        if name == "__get__":
            attribute = getattr(function.__self__, "__name__", "")
            if attribute in PLACEMENT and is_on_gpu(arguments[0]):
                return PLACEMENT[attribute]
            return placed(function(*arguments), is_on_gpu(arguments[0]))
        if name == "to":
            return move_as_told(*arguments, **options)
        if name in ("cuda", "cpu"):
            return move(arguments[0], to_gpu=name == "cuda")
        if options.get("device") is not None:
            return create(function, arguments, options)
        if name == "__deepcopy__":
            return placed(function(*arguments), is_on_gpu(arguments[0]))
        if not any(map(is_on_gpu, tensors_in((arguments, options)))):
            return function(*arguments, **options)
        check_operands(name, arguments, options)
        self.n_calls += 1
        return placed(function(*arguments, **options), on_gpu=name != "copy_")


@contextmanager
def pretend_gpu(free_bytes=2**36):
    """Within this, and in this thread, PyTorch has a working CUDA device with so much memory free."""
    fork_rng = partial(torch.random.fork_rng, [])
    stand_ins = {
        "torch.cuda.is_available": lambda: True,
        "torch.cuda.mem_get_info": lambda device=None: (free_bytes, free_bytes),
        "torch.cuda.get_device_capability": lambda device=None: (7, 0),  # too old for the fused kernels
        "torch.cuda.is_current_stream_capturing": lambda: False,
        "torch.random.fork_rng": lambda devices=None: fork_rng(),
        "torch.accelerator.current_stream": lambda device=None: mock.Mock(is_capturing=lambda: False),  # Adam asks
    }
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(mock.patch(name, stand_in))
        yield stack.enter_context(PretendGpu())
