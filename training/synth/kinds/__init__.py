"""Task kinds. Each module's `lesson` sets a task on a project, or returns None if the project has no place for one."""

from training.synth.kinds import constant, locate, misspelt

KINDS = {"locate": locate.lesson, "constant": constant.lesson, "misspelt": misspelt.lesson}
