"""A long run of the service's model-based test, on SQLite and on a throwaway PostgreSQL.

    python benchmarks/ordinary_day.py [--seeds 10] [--rounds 5]

A round mixes events, resends, updates, exports, fits, refits, pruning, erasures, a backup, a
restore, a kill and a restart. After every step, what is served must equal a plain record.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.service.ordinary_day import Day
from tests.service.postgres import Cluster


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=5)
    options, cluster = parser.parse_args(), Cluster()
    try:
        for seed in range(options.first, options.first + options.seeds):
            for name, db in ("SQLite", None), ("PostgreSQL", cluster.new_database()):
                with tempfile.TemporaryDirectory() as folder:
                    done = Day(Path(folder), db, seed, timed=seed % 2 == 0).live(options.rounds)
                print(f"seed {seed}, {name}: {done.total()} steps agree", flush=True)
    finally:
        cluster.remove()


if __name__ == "__main__":
    main()
