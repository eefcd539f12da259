"""Whatever points into the manual leads to a page and a heading that exist."""
import re

from support.manual import CODE_BLOCK
from support.programs import REPOSITORY, run

# Files that are not committed yet count too.
FILES = [REPOSITORY / name for name in run(
    'git', '-C', REPOSITORY, 'ls-files', '--cached', '--others', '--exclude-standard'
).stdout.splitlines() if (REPOSITORY / name).is_file()]


def prose(page):
    return CODE_BLOCK.sub('', page.read_text())


def anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    names = [re.sub(r'[^\w\- ]', '', title.lower()).replace(' ', '-')
             for title in re.findall(r'^#+ (.+)', prose(page), re.M)]
    return {f'{name}-{earlier}' if (earlier := names[:i].count(name)) else name
            for i, name in enumerate(names)}


def resolves(link, page):
    path, _, anchor = link.partition('#')
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_the_links_of_every_page_resolve():
    links = [(link, page) for page in FILES if page.suffix == '.md'
             for link in re.findall(r'\]\((?!\w+:)([^)\s]+)\)', prose(page))]
    assert len(links) > 100
    broken = [f'{page}: {link}' for link, page in links if not resolves(link, page)]
    assert not broken, '\n'.join(broken)


def test_the_pages_that_the_sources_name_exist():
    """Manual pages write a hyphen with a backslash."""
    names = [(name, path) for path in FILES
             for name in re.findall(r'\bdocs/[\w/-]+\.md(?:#[\w-]+)?',
                                    path.read_text(errors='replace').replace('\\-', '-'))]
    assert len(names) > 20
    broken = [f'{path}: {name}' for name, path in names
              if not resolves(name, REPOSITORY / 'README.md')]
    assert not broken, '\n'.join(broken)
