"""Imported once by the fork server, so that each service forked from it starts quickly."""

import heedful as hf
import heedful.service.server
from heedful.cli.main import build

build()
hf.fit([("a", "x"), ("b", "y")], "popular", threads=1).warm()
