"""The `weft` command."""

import signal
import sys

from weft import _core


def main() -> int:
    if sys.argv[1:2] in (["chat"], ["serve"]):
        from weft.llm import _commands

        return _commands.main(sys.argv[1:])
    # As in the executable. Python's handlers would let the command run on.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _core.run_command(["weft", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
