"""The main process: its loop, its sockets and its scheduler."""
