"""The processes of one run, as started by torchrun or accelerate launch. Usually there is only one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

from python_vibe.console import say, working
from python_vibe.errors import UserError, require

T = TypeVar("T")


@dataclass(frozen=True)
class Group:
    """All members hold the same weights. Only the leader reads or writes the adapter folder."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def say(self, message: str) -> None:
        if self.leads:
            say(message)

    def working(self, label: str) -> AbstractContextManager[None]:
        return working(label) if self.leads else nullcontext()

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """This process's part. Neighbours stay together, since they are the likeliest to share a prefix."""
        return items[len(items) * self.rank // self.size : len(items) * (self.rank + 1) // self.size]

    def sum(self, value: float) -> float:
        if self.size == 1:
            return value
        import torch

        total = torch.tensor(value, dtype=torch.float64)
        torch.distributed.all_reduce(total)
        return total.item()

    def from_leader(self, work: Callable[[], T]) -> T:
        """Run `work` on the leader alone, and give every process its result or its UserError."""
        if self.size == 1:
            return work()
        import torch

        box: list[Any] = [None]
        try:
            box[0] = work() if self.leads else None
        except UserError as error:
            box[0] = error
        torch.distributed.broadcast_object_list(box, device=torch.device("cpu"))
        if isinstance(box[0], UserError):
            raise box[0]
        return box[0]


@contextmanager
def joined() -> Iterator[Group]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Group()
        return
    require("train", "torch")
    import torch

    if cuda := torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if cuda and os.name != "nt" else "gloo")
    try:
        yield Group(torch.distributed.get_rank(), torch.distributed.get_world_size())
    finally:
        torch.distributed.destroy_process_group()
