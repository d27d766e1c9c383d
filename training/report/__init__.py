"""One self-contained HTML page about a file of traces, a dataset, a run or an export."""
