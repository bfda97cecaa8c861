"""Where `textond send` gets its frames: devices, network cameras, files and watched folders."""
