"""Times Weft against ONNX Runtime WebGPU and PyTorch CUDA; see `python3 -m bench --help`."""
