"""The served model and its copy, pruning, refits, restores and outcomes."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    for name in ("pruned", "pruned_at", "restored", "shared", "copy", "copy_position"):
        column = sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        op.add_column("heedful_head", column)
    for name in ("lineage", "copy_lineage", "refit"):
        op.add_column("heedful_head", sa.Column(name, sa.Text))
    key = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "heedful_pruned_ids", sa.Column("digest", key, primary_key=True, autoincrement=False)
    )
    op.create_table(
        "heedful_copies",
        sa.Column("copy", sa.BigInteger, primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("bytes", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "heedful_outcomes",
        sa.Column("person", sa.LargeBinary, primary_key=True),
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False, index=True),
        sa.Column("arm", sa.String(64)),
        sa.Column("clicked", sa.SmallInteger, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        # The planner's samples would keep erased people. Restating a type drops those it has.
        op.execute("ALTER TABLE heedful_events ALTER body TYPE text")
        op.execute("ALTER TABLE heedful_events ALTER body SET STATISTICS 0")
        op.execute("ALTER TABLE heedful_copies ALTER bytes SET STATISTICS 0")
        op.execute("ALTER TABLE heedful_copies ALTER bytes SET STORAGE EXTERNAL")
