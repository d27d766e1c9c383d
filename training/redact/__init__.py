"""Removing secrets and personal data from traces and text."""

from training.redact.redactor import Redactor
from training.redact.rules import Rules, add_rule_options, rules_from

__all__ = ["Redactor", "Rules", "add_rule_options", "rules_from"]
