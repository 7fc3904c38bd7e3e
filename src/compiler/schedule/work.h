// How much work a kernel does, for profiles.
#pragma once

#include "compiler/schedule/schedule.h"

namespace weft::schedule {

/// Each elementwise op counts as one.
Dim count_flops(const Item& item);

/// What it writes, and once each what it reads. Of a table, that is only the rows that it looks up.
Dim count_bytes(const Item& item, const Layouts& layouts);

}  // namespace weft::schedule
