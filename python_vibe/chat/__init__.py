"""The REPL: plain text talks, and a prefix acts."""
