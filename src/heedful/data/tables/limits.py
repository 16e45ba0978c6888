"""How much a table may hold. Each limit is far above real use, and refused quickly."""

from heedful.errors import HeedfulError

MAX_LINE_BYTES = 4 * 2**20
MAX_COLUMNS = 4096
MAX_ROWS = 2**31 - 1
MAX_ATTRIBUTES = 200
MAX_LEVELS = 10_000
MAX_VECTOR = 8192
MAX_RATING = 1e15

MAX_EXPANSION = 100
FREE_EXPANSION_BYTES = 128 * 2**20
MAX_EXPANDED_BYTES = 16 * 2**30


def check_size(place: str, rows: int = 0, columns: int = 0) -> None:
    if rows > MAX_ROWS:
        raise HeedfulError(f"there are over {MAX_ROWS:,} rows", source=place)
    if columns > MAX_COLUMNS:
        problem = f"there are over {MAX_COLUMNS:,} columns; keep only those that you need"
        raise HeedfulError(problem, source=place)


def expansion_limit(packed_bytes: int) -> int:
    """The most that a compressed file of this size may unpack to."""
    return min(max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed_bytes), MAX_EXPANDED_BYTES)
