"""One module a command. Each defines `command`, and imports only Typer until it runs."""
