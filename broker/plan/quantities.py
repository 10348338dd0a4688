"""Kubernetes quantities, which the server spells in its own way: `0.5` comes back as `500m`."""

import re
from math import isclose

_QUANTITY = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)([numkMGTPE]|[KMGTPE]i)?")
_FACTORS = {suffix: 1000.0**power for power, suffix in enumerate(["n", "u", "m", None, *"kMGTPE"], -3)}
_FACTORS |= {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTPE", 1)}


def same_quantity(left: object, right: object) -> bool:
    """Within a thousandth, to which the server rounds resources up."""
    matches = [_QUANTITY.fullmatch(str(value)) for value in (left, right)]
    amounts = [float(match[1]) * _FACTORS[match[2]] for match in matches if match]
    return len(amounts) == 2 and isclose(*amounts, rel_tol=1e-15, abs_tol=0.000999)
