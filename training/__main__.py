"""Lists the stages."""

STAGES = {
    "collect": "read coding agents' session logs into redacted traces",
    "redact": "remove secrets and personal data from a file",
    "synth": "make verified traces from Python source",
    "dataset": "turn traces into train, valid and test rows",
    "train": "train a LoRA adapter from a recipe",
    "export": "merge an adapter into a GGUF file with a Modelfile",
    "evaluate": "score a model, and its base, on held-out tasks",
    "report": "write one HTML page about a dataset or a run",
    "publish": "upload a run or a dataset to the Hugging Face Hub",
    "doctor": "show what this machine has, and the recipe that fits it",
    "demo": "run the whole path at a small size, on the project's own samples",
}

if __name__ == "__main__":
    print("usage: python -m training.STAGE [--help]\n")
    for stage, purpose in STAGES.items():
        print(f"  {stage:10}{purpose}")
