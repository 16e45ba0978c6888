"""Input past a stated limit is refused, in a process with little memory and CPU time."""

import gzip
import subprocess
import sys
import zipfile

import heedful as hf
from heedful.data.tables import limits

CAPPED = """
import resource, sys
import heedful as hf

hf.read([("ann", "h1")], items="small.csv")
held = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_DATA, (held + 600 * 2**20,) * 2)
spent = int(sum(resource.getrusage(resource.RUSAGE_SELF)[:2]))
resource.setrlimit(resource.RLIMIT_CPU, (spent + 30,) * 2)
for name in sys.argv[1:]:
    try:
        hf.read([("ann", "h1")], items=name, attributes="city" if name == "levels" else None)
    except hf.HeedfulError as error:
        print(error)
"""


def test_input_past_each_limit_is_refused(write):
    hf.read([("ann", "h1")], items=write("item,price\nh1,5\n", "small.csv"))
    names = ",".join(f"a{at}" for at in range(limits.MAX_ATTRIBUTES + 1))
    cities = "".join(f"h{at},c{at}\n" for at in range(limits.MAX_LEVELS + 1))
    with zipfile.ZipFile("book", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/workbook.xml", bytes(limits.FREE_EXPANSION_BYTES + 1))
    long = "x" * (limits.MAX_LINE_BYTES + 1)
    wanted = {
        write(f"item,title\nh1,a\nh2,{long}\n", "line"): "line 3: the line is over 4 MB",
        write(long * 10, "endless"): "line 1: the line is over 4 MB",
        write(f'{{"item": "{long}"}}', "json"): "line 1: the line is over 4 MB",
        write("item" + ",a" * 500_000 + "\nh1\n", "wide"): "over 4,096 columns",
        write(gzip.compress(b"h1,a\n" * 2**21) * 200, "bomb"): "unpacks to over",
        "book": "unpacks to over",
        write(f"item,{names}\nh1{',5' * len(names.split(','))}\n", "many"): "over 200 attributes",
        write("item,city\n" + cities, "levels"): "over 10,000 different values",
        write(f"item\n{'h' * 5000}\n", "id"): "over 4,096 characters",
    }
    done = subprocess.run([sys.executable, "-c", CAPPED, *wanted], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for line, (name, words) in zip(done.stdout.splitlines(), wanted.items(), strict=True):
        assert line.startswith(name)
        assert words in line
