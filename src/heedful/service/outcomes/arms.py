"""Which arm a person is in, and list ids that remember it."""

from hashlib import blake2s
from os import urandom

MODEL, HOLDBACK, GUESTS = ARMS = "heedful", "holdback", "guests"
"""A guest has no id to be held back by, so with a holdback guests stay out of the comparison."""


def arm_of(user: str | None, holdback: float) -> str:
    """The same on every machine. Whoever is held back stays so when the share grows."""
    if not holdback:
        return MODEL
    if user is None:
        return GUESTS
    draw = blake2s(user.encode(), digest_size=8, person=b"holdback").digest()
    return HOLDBACK if int.from_bytes(draw) < holdback * 2**64 else MODEL


def new_list_id(arm: str) -> str:
    return f"{arm}-{urandom(10).hex()}"


def arm_of_list(list_id: str) -> str | None:
    """None for an id that the caller made."""
    arm, _, rest = list_id.partition("-")
    return arm if arm in ARMS and len(rest) == 20 else None
