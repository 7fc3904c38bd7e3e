#include "base/os/process.h"
#include "command_line.h"

int main(int argc, char** argv) {
  return weft::cli::run_command_line(weft::start_console_program(argc, argv));
}
