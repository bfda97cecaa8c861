"""What the commands need from the operating system: cores, threads and safe writes."""
