"""Rules on the shares in zones: as the daemon runs them live, and as archives and painting replay them."""
