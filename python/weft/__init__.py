"""Weft runs and trains neural networks on any GPU, without CUDA."""

import ml_dtypes as _ml_dtypes
import numpy as _np

from weft import _core
from weft import nn as nn
from weft import optim as optim
from weft import random as random
from weft._core import Buffer as Buffer
from weft._core import Device as Device
from weft._core import Generator as Generator
from weft._core import Kernel as Kernel
from weft._core import MemoryTracker as MemoryTracker
from weft._core import PerformanceMonitor as PerformanceMonitor
from weft._core import Pipeline as Pipeline
from weft._core import Tensor as Tensor
from weft._core import benchmark as benchmark
from weft._core import default_device as default_device
from weft._core import detect_format as detect_format
from weft._core import devices as devices
from weft._core import fold_workgroups as fold_workgroups
from weft._core import load_array as load_array
from weft._core import load_arrays as load_arrays
from weft._core import load_image as load_image
from weft._core import load_metadata as load_metadata
from weft._core import save_npy as save_npy
from weft._core import save_npz as save_npz
from weft._core import save_safetensors as save_safetensors
from weft._core import set_default_device as set_default_device
from weft._core import workgroup_count as workgroup_count
from weft._core.ops import *
from weft._model import *
from weft._records import *
from weft._session import *
from weft._tensors import *
from weft._transforms import *

__version__: str = _core.version

bool_ = _np.dtype(_np.bool_)
int8 = _np.dtype(_np.int8)
int16 = _np.dtype(_np.int16)
int32 = _np.dtype(_np.int32)
int64 = _np.dtype(_np.int64)
uint8 = _np.dtype(_np.uint8)
uint16 = _np.dtype(_np.uint16)
uint32 = _np.dtype(_np.uint32)
uint64 = _np.dtype(_np.uint64)
float16 = _np.dtype(_np.float16)
bfloat16 = _np.dtype(_ml_dtypes.bfloat16)
float32 = _np.dtype(_np.float32)
float64 = _np.dtype(_np.float64)
