// The kernel IR's names that every renderer uses.
#pragma once

#include "compiler/kernel/kernel.h"

namespace weft::render {

using kernel::Base;
using kernel::Expression;
using kernel::ExprId;
using kernel::Form;
using kernel::kNoExpr;
using kernel::Memory;
using kernel::Operation;
using kernel::Space;
using kernel::Statement;
using kernel::Type;

}  // namespace weft::render
