def turn(number, text="the build passed", **more):
    return {"id": str(number), "channel": "C1", "author": "U1", "ts": 1735689600 + number, "text": text} | more


def numbers(*arguments):
    return [str(number) for number in range(*arguments)]


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
