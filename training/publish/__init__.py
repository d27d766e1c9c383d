"""Publishing a run, a dataset or traces to the Hugging Face Hub."""
