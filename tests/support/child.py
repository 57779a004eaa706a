"""Running a function in a process of its own, for drivers that crash or that a process loads only once."""

import faulthandler
import multiprocessing
import signal

import pytest


def in_child(function, timeout_s=60):
    """Gives its result or raises its error; raises ChildProcessError if it dies, and TimeoutError if it hangs."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child():
        faulthandler.disable()
        try:
            sender.send((function(), None))
        except (Exception, pytest.fail.Exception) as error:
            sender.send((None, error if isinstance(error, Exception) else AssertionError(str(error))))

    with receiver:
        process = context.Process(target=child)
        process.start()
        sender.close()
        try:
            if not receiver.poll(timeout_s):
                raise TimeoutError
            result, error = receiver.recv()
        except EOFError:
            process.join()
            raise ChildProcessError(signal.Signals(-process.exitcode).name) from None
        finally:
            process.kill()
            process.join()
    if error:
        raise error
    return result
