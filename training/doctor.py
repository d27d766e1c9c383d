"""What this machine can do, and what is missing: python -m training.doctor"""

import os
import platform
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from python_vibe.console import Parser, exit_status, print_json, working
from python_vibe.engines.endpoint import Endpoint
from python_vibe.engines.ollama import address
from python_vibe.errors import UserError, require
from python_vibe.installation import install_advice
from python_vibe.safety import sandbox
from training.collect.locations import usual_logs
from training.recipe import load_recipe
from training.train import hardware
from training.train.data import expected_workload
from training.train.preflight import GB, largest_that_fits


@dataclass(frozen=True)
class Finding:
    ok: bool
    detail: str


def machine() -> Finding:
    return Finding(
        True,
        f"{platform.system()} {platform.machine()}, Python {platform.python_version()}, {os.cpu_count()} cores, "
        f"{hardware.host_memory() / GB:.0f} GB of memory, {shutil.disk_usage('.').free / GB:.0f} GB of disk free here",
    )


def gpu() -> Finding:
    if not any(map(find_spec, ("torch", "mlx_lm"))):
        return Finding(False, "not looked for: that takes torch or MLX")
    if found := hardware.accelerator():
        return Finding(True, f"{found.name}, {found.memory / GB:.0f} GB, {found.precision}")
    if shutil.which("nvidia-smi"):
        return Finding(False, "an NVIDIA driver is installed, but no build of torch that can use it")
    return Finding(False, "none that torch or MLX can use")


def installed(extra: str, **packages: str) -> Finding:
    """`packages` gives each module's distribution."""
    require(extra, *packages)
    return Finding(True, ", ".join(f"{name} {metadata.version(name)}" for name in packages.values()))


def ollama() -> Finding:
    hint = "Start it with `ollama serve`." if shutil.which("ollama") else "It is optional: see https://ollama.com"
    server = Endpoint(address(os.environ.get("OLLAMA_HOST", "")), hint=hint)
    version, models = server.ask("/api/version").get("version"), server.ask("/api/tags").get("models") or ()
    return Finding(True, f"version {version} at {server.url}, models: {len(models)}")


def sandboxing() -> Finding:
    if name := sandbox.mechanism():
        return Finding(True, name)
    return Finding(False, "none works here." + " Install bubblewrap." * (sys.platform == "linux"))


def hub_login() -> Finding:
    """Reads the token's two places itself, since the library's own look-up may renew a token over the network."""
    if not find_spec("huggingface_hub"):
        return Finding(False, "not looked for: publishing comes with the train extra")
    from huggingface_hub.constants import HF_TOKEN_PATH

    stored = Path(HF_TOKEN_PATH)
    if os.environ.get("HF_TOKEN", "").strip():
        return Finding(True, "a token is set in HF_TOKEN (not checked with the Hub)")
    if stored.is_file() and stored.stat().st_size:
        return Finding(True, f"a token is stored in {stored} (not checked with the Hub)")
    return Finding(False, "no token. To publish, run: hf auth login")


def sessions() -> Finding:
    """Counts the logs by name, and opens none."""
    home = Path.home()
    groups: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for log in sorted(set(usual_logs())):
        groups[log.relative_to(home).parts[:2] if log.is_relative_to(home) else log.parts[:3]].append(log)
    if not groups:
        return Finding(False, "no logs in the agents' usual folders. Name yours: python -m training.collect PATH")
    places = (f"{len(logs)} in {os.path.commonpath([log.parent for log in logs])}" for logs in groups.values())
    return Finding(True, "\n".join(places))


def recipe() -> Finding:
    ready = all(map(find_spec, hardware.TORCH_MODULES))
    if not (fit := largest_that_fits(expected_workload, installed=ready)):
        return Finding(False, "no bundled recipe fits this machine")
    name, estimate = fit
    command = f"python -m training.train {name}"
    if ready:
        return Finding(True, f"{command}\n{estimate}")
    chosen = load_recipe(name)
    extra = "mlx" if chosen.backend == "mlx" else "cuda" if chosen.quantisation == "nf4" else "train"
    advice = install_advice(f"{extra},embedded")
    return Finding(False, f"{name} should fit ({estimate.hardware.name}), once installed. {advice}\nThen: {command}")


CHECKS: dict[str, Callable[[], Finding]] = {
    "machine": machine,
    "gpu": gpu,
    "torch": lambda: installed("train", torch="torch", transformers="transformers", trl="trl", peft="peft"),
    "qlora": lambda: installed("cuda", bitsandbytes="bitsandbytes"),
    "mlx": lambda: installed("mlx", mlx="mlx", mlx_lm="mlx-lm"),
    "embedded": lambda: installed("embedded", llama_cpp="llama-cpp-python"),
    "ollama": ollama,
    "sandbox": sandboxing,
    "hub": hub_login,
    "sessions": sessions,
    "recipe": recipe,
}


def examine(name: str) -> Finding:
    """A broken install is a finding too."""
    try:
        with working(f"checking: {name}"):
            return CHECKS[name]()
    except (UserError, OSError, ImportError) as error:
        return Finding(False, str(error).strip().partition("\n")[0])


def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        prog="python -m training.doctor",
        description="Show the hardware, back ends and logs found here. Only your Ollama server is contacted.",
        example="python -m training.doctor --json",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    if parser.parse_args(argv).json:
        print_json({name: asdict(examine(name)) for name in CHECKS})
        return 0
    for name in CHECKS:
        found = examine(name)
        label = f"{name:10}{'ok' if found.ok else 'no':4}"
        print(label + found.detail.replace("\n", "\n" + " " * len(label)), flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(exit_status(main))
