"""The `textond` command and its subcommands."""
