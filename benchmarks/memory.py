"""The peak memory of a fit on the generated Douban-shaped data, beside hpfrec's HPF.

    python benchmarks/memory.py [--threads 2]

Each fit runs in a process of its own, which imports only its own library and is handed the data
in that library's form. The peak includes the imports and the data.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import hpfrec_frame

import heedful as hf
from heedful.data.generator import DOUBAN

FITS = {
    "hpfrec": "from hpfrec import HPF; HPF(k=30, maxiter=1, ncores={threads}, random_seed=1, "
    "stop_crit='maxiter', check_every=None, verbose=False, reindex=False).fit(data)",
    "HTPF": "import heedful as hf; hf.fit(data, hf.HTPF(iterations=20), {threads})",
    "Blend": "import heedful as hf; hf.fit(data, hf.Blend(), {threads})",
}
_CHILD = (
    "import pickle, sys; data = pickle.load(open(sys.argv[1], 'rb')); {fit};"
    "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
)


def peak_gigabytes(fit: str, data: object) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        path.write_bytes(pickle.dumps(data, pickle.HIGHEST_PROTOCOL))
        output = subprocess.check_output([sys.executable, "-c", _CHILD.format(fit=fit), path])
    return int(output) * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    threads, data = parser.parse_args().threads, hf.generate(**DOUBAN)
    for model in "htpf", "blend":  # Compiling takes memory too.
        hf.fit(hf.generate(), model)
    peaks = {
        name: peak_gigabytes(
            fit.format(threads=threads), hpfrec_frame(data) if name == "hpfrec" else data
        )
        for name, fit in FITS.items()
    }
    for name, peak in peaks.items():
        print(f"{name:8}{peak:6.2f} GB{peak / peaks['hpfrec']:6.2f} of hpfrec's")


if __name__ == "__main__":
    main()
