"""Imported once by the fork server, so that each service forked from it starts quickly."""

import gc
import tempfile
from pathlib import Path

import sqlalchemy.dialects.postgresql.psycopg  # noqa: F401

import heedful as hf
from heedful.service.http.app import create_app
from heedful.service.worker import Settings, Worker

with tempfile.TemporaryDirectory() as folder:
    hf.fit([("a", "x"), ("b", "y")], "popular", threads=1).save(model := Path(folder, "site"))
    create_app(worker := Worker(Settings(model, b"")))
    worker.store.close()
gc.freeze()
