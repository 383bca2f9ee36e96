import time


def eventually(condition):
    """Whether it comes true. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + 90
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
