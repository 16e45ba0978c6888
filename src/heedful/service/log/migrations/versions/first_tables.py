"""The log of events, its head, and the models that have followed it."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    counters = "position", "received", "last_item", "last_erasure"
    head = op.create_table(
        "heedful_head",
        sa.Column("log", sa.String(32), primary_key=True),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counters),
        sa.Column("key_digest", sa.LargeBinary),
    )
    op.bulk_insert(head, [{"log": secrets.token_hex(16), **dict.fromkeys(counters, 0)}])
    position = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "heedful_events",
        sa.Column("position", position, primary_key=True, autoincrement=False),
        sa.Column("step", sa.BigInteger, nullable=False),
        sa.Column("received", sa.BigInteger, nullable=False),
        sa.Column("id_digest", sa.LargeBinary, index=True, unique=True),
        sa.Column("user_digest", sa.LargeBinary, index=True),
        sa.Column("target_digest", sa.LargeBinary, index=True),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "heedful_models",
        sa.Column("lineage", sa.String(32), primary_key=True),
        sa.Column("arrived", sa.BigInteger, nullable=False),
        sa.Column("evaluation", sa.Text),
    )
