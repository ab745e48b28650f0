"""Making sure that Ctrl-C stops a command, wherever it lands."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_RETRY_SECONDS = 0.02


@contextmanager
def sure_interrupts() -> Iterator[None]:
    """After a Ctrl-C the block ends in KeyboardInterrupt.

    Left alone, Python prints and then ignores one that lands in a destructor or a weak reference's callback, of which
    matplotlib has many, and compiled code may turn one into an error of another kind.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield  # the signal is another's to handle, or is ignored, as in a background job
        return
    pressed = False
    retries: list[threading.Timer] = []
    usual_hook = sys.unraisablehook

    def on_signal(*_: Any) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def on_ignored_error(ignored: Any) -> None:
        if not isinstance(ignored.exc_value, KeyboardInterrupt):
            usual_hook(ignored)
            return
        retries.append(threading.Timer(_RETRY_SECONDS, signal.raise_signal, [signal.SIGINT]))
        retries[-1].start()

    signal.signal(signal.SIGINT, on_signal)
    sys.unraisablehook = on_ignored_error
    try:
        yield
    except Exception:
        if not pressed:
            raise
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = usual_hook
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed:
        raise KeyboardInterrupt
