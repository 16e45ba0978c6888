"""The one reader behind every table: any source in, named and checked columns out."""
