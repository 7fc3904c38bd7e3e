// How much work a kernel does, for profiles.
#pragma once

#include "compiler/schedule/schedule.h"

namespace weft::schedule {

/// Each elementwise op counts as one.
Dim count_flops(const Item& item);

/// The bytes that the item writes, and once each those that it reads. Of a gathered table, only the
/// rows that it looks up count.
Dim count_bytes(const Item& item, const Layouts& layouts);

/// The item's time, as a number of arithmetic instructions that would take about as long.
Dim estimate_work(const Item& item, const Layouts& layouts);

}  // namespace weft::schedule
