"""Reads the examples of the manual."""

import re

from command import ROOT


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


def console_steps(page):
    """Each command, and what it prints."""
    steps = "".join(blocks(page, "console")).split("$ ")[1:]
    return [tuple(step.split("\n", 1)) for step in steps]
