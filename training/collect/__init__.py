"""Turn the logs of coding agents into redacted traces."""
