/// All of Weft's public API.
#pragma once

#include <weft/array.h>
#include <weft/device.h>
#include <weft/device_info.h>
#include <weft/dtype.h>
#include <weft/error.h>
#include <weft/explain.h>
#include <weft/io.h>
#include <weft/kernel.h>
#include <weft/llm.h>
#include <weft/measure.h>
#include <weft/model.h>
#include <weft/model_info.h>
#include <weft/nn.h>
#include <weft/ops.h>
#include <weft/optim.h>
#include <weft/random.h>
#include <weft/stream.h>
#include <weft/tensor.h>
#include <weft/transforms.h>
#include <weft/tune.h>
#include <weft/verify.h>
