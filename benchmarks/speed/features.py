def features():
    yield from ()
