"""The `bitsift` command."""

import signal
import sys

from . import _native


def main() -> None:
    # Python's handler would only run after the command has ended.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["bitsift", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
