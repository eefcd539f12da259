"""The manual's pages, for the tests that run its examples or follow its links."""
import re

from support.programs import REPOSITORY

CODE_BLOCK = re.compile(r'^```(\w*)\n(.*?)^```', re.M | re.S)


def section(page: str, title: str) -> str:
    """A page of docs/, from the heading `## title` to the next heading of that level."""
    text = (REPOSITORY / 'docs' / page).read_text()
    return text.split(f'\n## {title}\n')[1].split('\n## ')[0]


def examples(text: str, language: str) -> list[str]:
    return [code for kind, code in CODE_BLOCK.findall(text) if kind == language]
