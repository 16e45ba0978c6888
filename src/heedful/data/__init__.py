"""Tables in, a `Dataset` out."""
