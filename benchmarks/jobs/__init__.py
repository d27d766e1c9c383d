"""What `benchmarks.commands` times. Each module's ROWS names its jobs and their sizes."""
