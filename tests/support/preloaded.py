"""What the fork servers for `broker run` import, in the way that the command does."""

import broker.cli.main
from broker.cli.startup import lean_imports

with lean_imports():
    import broker.cli.serve  # noqa: F401
