// Windows has no fork, so drivers stay usable.
#include "base/os/fork.h"

namespace weft {

void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}
void start_using_drivers() {}
bool are_drivers_usable() { return true; }
void check_drivers_usable() {}

}  // namespace weft
