"""Each table's reader, the writers, and the public sets."""
