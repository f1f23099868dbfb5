"""The `mdp` command."""

import signal
import sys

from . import _core


def main() -> int:
    # The command never returns to the interpreter, which is where Python would notice Ctrl-C.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_command(sys.argv)
