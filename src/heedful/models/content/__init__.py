"""How alike two items are, by what the catalogue says of them."""
